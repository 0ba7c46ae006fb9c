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
    let scale = Scale::of(suffix)?;
    let shift = scale
        .exponent
        .checked_add(9)?
        .checked_sub(fraction.len().try_into().ok()?)?;
    let amount = digits.checked_mul(scale.factor)?;
    let power = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift >= 0 {
        amount.checked_mul(power)
    } else {
        Some(amount / power)
    }
}

/// A suffix multiplies its number by `factor` and by ten to the power of `exponent`.
struct Scale {
    factor: i128,
    exponent: i32,
}

impl Scale {
    fn of(suffix: &str) -> Option<Self> {
        for (name, power) in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..) {
            if name == suffix {
                let factor = 1024_i128.pow(power);
                return Some(Self {
                    factor,
                    exponent: 0,
                });
            }
        }
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
        let exponent = match decimal
            .into_iter()
            .zip(-3..)
            .find(|(name, _)| *name == suffix)
        {
            Some((_, power)) => 3 * power,
            None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
        Some(Self {
            factor: 1,
            exponent,
        })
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
