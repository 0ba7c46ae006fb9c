//! manifestd beside the real controllers: rollouts, Jobs, finalizers and garbage collection.
