//! Tells a phone number by its form, the words before it and the numbering plans.

use crate::Evidence;
use crate::number::Number;
use crate::plans::{self, Regions};

patterns! {
    NORTH_AMERICAN = r"^(?:1[ .-]?)?(?:\([0-9]{3}\)[ .-]?[0-9]{3}[ .-]?|[0-9]{3}[ .-][0-9]{3}[ .-])[0-9]{4}$";
    NATIONAL = r"^(?:\(0[0-9]{1,4}\)|0[0-9]{1,4}[ .-])";
    DATE_OR_AMOUNT = r"^(?:(?:[0-9]{4}[.-][0-9]{2}[.-][0-9]{2}|[0-9]{2}[.-][0-9]{2}[.-][0-9]{4})(?: |$)|\+?[0-9]+\.[0-9]{1,2}$)";
    // A ZIP+4 code, an ISBN-10, a decimal, or a number in thousands.
    OTHER_FORM = r"^(?:[0-9]{5}-[0-9]{4}|[0-9](?:-[0-9]+){2}-[0-9]|[+]?[0-9]\.[0-9]+|[1-9][0-9]{0,2}(?:[ .][0-9]{3})+)$";
    CUE = r"(?i-u)(?:phone|mobile|whatsapp|\b(?:tel|cell|fax|call|dial|sms|text me|reach me)\b)(?u:[^0-9])*$";
    OTHER_CUE = r#"(?ix-u)(?:\b|_)
        (?:order|invoice|ticket|tracking|ref|reference|serial|sku|isbn|account|acct|case|id|part|item|transaction)
        [\ _.]*(?:no|nr|number|id|code)?(?:\ is)?[\ .:=\#"'-]*$"#;
}

pub(crate) fn judge(number: &Number, regions: Option<&Regions>) -> Option<Evidence> {
    let &Number { shape, digits, cue } = number;
    if digits.len() > 15 || DATE_OR_AMOUNT.is_match(shape) {
        return None;
    }
    let international = digits.len() >= 8 && shape.trim_start_matches('(').starts_with('+');
    let north_american = NORTH_AMERICAN.is_match(shape);
    let has_form = international || north_american || (10..=13).contains(&digits.len()) && NATIONAL.is_match(shape);
    let has_cue = CUE.is_match(cue);
    let by_form = (has_form || has_cue).then_some(Evidence::Doubtful);
    let Some(regions) = regions else { return by_form };

    let by_plan = if international {
        (!OTHER_FORM.is_match(shape)).then(|| plans::judge_international(digits)).flatten()
    } else if north_american {
        // No area code starts with 0 or 1. The rest of the plan changes often, and made-up numbers ignore it.
        let national = &digits[digits.len() - 10..];
        let in_north_america =
            (national.as_bytes()[0] > b'1').then(|| plans::judge_international(&format!("1{national}")));
        in_north_america.flatten().or_else(|| regions.judge(number))
    } else if OTHER_CUE.is_match(cue) {
        return by_form;
    } else if digits.len() < 9 || OTHER_FORM.is_match(shape) || continues_a_number(number) {
        None
    } else if let Some(abroad) = digits.strip_prefix("00") {
        plans::judge_international(abroad).filter(|evidence| *evidence == Evidence::Sure && digits.len() > 11)
    } else {
        regions.judge(number)
    };
    by_plan.max(has_cue.then_some(Evidence::Cue)).max(by_form)
}

/// Whether its groups are all of one width and follow others, as those of a tracking number or a large amount do.
fn continues_a_number(&Number { shape, cue, .. }: &Number) -> bool {
    let follows_digits = cue.strip_suffix(' ').is_some_and(|before| before.ends_with(|c: char| c.is_ascii_digit()));
    follows_digits && [3, 4].iter().any(|width| shape.split(' ').all(|group| group.len() == *width))
}
