//! Finds the word that someone meant to type.

/// The candidate closest to `typed`, if any is close enough for a hint.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let letters = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let typed = letters(typed);
    // Jaro-Winkler forgives a wrong ending, but not a slip in a short word.
    let score = |word: &str| match strsim::osa_distance(&typed, word) {
        1 if typed.len() > 2 => strsim::jaro_winkler(&typed, word).max(0.9),
        _ => strsim::jaro_winkler(&typed, word),
    };
    let scored = candidates
        .into_iter()
        .map(|word| (score(&letters(word)), word));
    scored
        .filter(|(score, _)| *score >= 0.82)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, word)| word)
}

/// Returns ` (did you mean "word"?)`, or an empty string.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    nearest(typed, candidates)
        .map(|word| format!(" (did you mean {word:?}?)"))
        .unwrap_or_default()
}

/// The candidate that `typed` is probably a slip for. Unlike [`nearest`], this is strict enough to act on.
pub(crate) fn slip_for<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    within((typed.len() / 4).clamp(1, 3), typed, candidates)
}

/// The closest candidate that is at most `slips` typing errors away from `typed`, in any letter case.
pub(crate) fn within<'a>(
    slips: usize,
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= slips)
        .map(|candidate| {
            (
                strsim::osa_distance(&typed, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= slips)
        .min()
        .map(|(_, candidate)| candidate)
}
