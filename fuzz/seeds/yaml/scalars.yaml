a: &a {p: 0644, q: [yes, 1_000, 1e3, .5, ~, "x\n", 'y']}
b:
  <<: [*a]
  ? 1.50
  : !!binary aGk=
items:
- |+
  text

- >-
  folded
--- # note
...
