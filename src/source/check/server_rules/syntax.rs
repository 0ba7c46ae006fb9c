//! The forms that Kubernetes demands of names, keys and amounts.

#[derive(Clone, Copy, Debug)]
pub(super) enum Syntax {
    DnsLabel,
    DnsSubdomain,
    LabelKey,
    AnnotationKey,
    LabelValue,
    DataKey,
    PortName,
    Quantity,
}

impl Syntax {
    pub(super) fn allows(self, text: &str) -> bool {
        match self {
            Self::DnsLabel => text.len() <= 63 && is_dns_word(text),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_word),
            Self::LabelKey => match text.split_once('/') {
                Some((prefix, name)) => Self::DnsSubdomain.allows(prefix) && is_label_word(name),
                None => is_label_word(text),
            },
            Self::AnnotationKey => Self::LabelKey.allows(&text.to_lowercase()),
            Self::LabelValue => text.is_empty() || is_label_word(text),
            Self::DataKey => {
                let is_path = text == "." || text.starts_with("..");
                (1..=253).contains(&text.len()) && text.chars().all(is_label_character) && !is_path
            }
            Self::PortName => {
                let has_letter = text.contains(|c: char| c.is_ascii_lowercase());
                text.len() <= 15 && is_dns_word(text) && has_letter && !text.contains("--")
            }
            Self::Quantity => is_quantity(text.trim()),
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::DnsLabel => {
                "at most 63 lower-case letters, digits and dashes, with no dash at either end"
            }
            Self::DnsSubdomain => {
                "at most 253 lower-case letters, digits, dashes and dots, with a letter or digit at each end and around each dot"
            }
            Self::LabelKey | Self::AnnotationKey => {
                "NAME or DOMAIN/NAME, where NAME is at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
            }
            Self::LabelValue => {
                "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
            }
            Self::DataKey => "a file name of at most 253 letters, digits, '-', '_' and '.'",
            Self::PortName => {
                "at most 15 lower-case letters, digits and single dashes between them, with at least one letter"
            }
            Self::Quantity => "a quantity, such as 500m, 2 or 128Mi",
        }
    }
}

fn is_dns_word(text: &str) -> bool {
    has_plain_ends(text)
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && has_plain_ends(text) && text.chars().all(is_label_character)
}

fn is_label_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

fn has_plain_ends(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain)
}

/// The server takes a suffix without any digits for zero.
fn is_quantity(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let after_whole = unsigned.trim_start_matches(is_digit);
    let suffix = after_whole
        .strip_prefix('.')
        .unwrap_or(after_whole)
        .trim_start_matches(is_digit);
    let is_exponent = suffix
        .strip_prefix(['e', 'E'])
        .is_some_and(|power| power.parse::<i64>().is_ok());
    is_exponent
        || suffix.is_empty()
        || "n u m k M G T P E Ki Mi Gi Ti Pi Ei"
            .split(' ')
            .any(|unit| unit == suffix)
}
