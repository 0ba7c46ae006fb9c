//! Kubernetes quantities, which the server rewrites: `0.5` becomes `500m`.

use serde_json::Value;

/// The amount in billionths, the finest that Kubernetes keeps; `None` if it is no quantity.
pub(super) fn nanos(value: &Value) -> Option<i128> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let end = text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .into_iter()
        .zip(1..)
        .find(|(name, _)| *name == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .into_iter()
        .zip(-3..)
        .find(|(name, _)| *name == suffix);
    let (factor, exponent): (i128, i32) = match (binary, decimal) {
        (Some((_, power)), _) => (1024_i128.pow(power), 0),
        (_, Some((_, power))) => (1, 3 * power),
        _ => (1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let shift = exponent
        .checked_add(9)?
        .checked_sub(fraction.len().try_into().ok()?)?;
    let (amount, scale) = (
        digits.checked_mul(factor)?,
        10_i128.checked_pow(shift.unsigned_abs())?,
    );
    if shift >= 0 {
        amount.checked_mul(scale)
    } else {
        Some(amount / scale)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::nanos;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [
            (json!(0.5), "500m"),
            (json!("1.5Gi"), "1536Mi"),
            (json!("1e3"), "1k"),
            (json!(".1"), "100m"),
        ] {
            assert!(nanos(&a).is_some());
            assert_eq!(nanos(&a), nanos(&json!(b)), "{a} and {b}");
        }
        assert_ne!(nanos(&json!("1M")), nanos(&json!("1Mi")));
        assert_eq!(nanos(&json!("lots")), None);
        assert_eq!(nanos(&json!("1e2147483647")), None);
    }
}
