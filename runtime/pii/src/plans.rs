//! Numbering plans, from libphonenumber's data. That is loaded for the first number that needs it, and each country's
//! plan is compiled for the first number from there.

use std::sync::OnceLock;

use phonenumber::metadata::{DATABASE, Descriptor};
use phonenumber::{Metadata, country};
use regex::Regex;

use crate::Evidence;
use crate::number::Number;

/// By calling code.
static PLANS: [OnceLock<Option<Box<Plan>>>; 1000] = [const { OnceLock::new() }; 1000];

/// Of all countries that share a calling code.
struct Plan {
    main: &'static Metadata,
    /// The numbers in use, without any prefix.
    numbers: Regex,
    lengths: Vec<u16>,
    layouts: OnceLock<Vec<Layout>>,
}

/// How some of a country's numbers are written at home.
struct Layout {
    leading: Option<Regex>,
    groups: Regex,
    needs_trunk_prefix: bool,
}

/// The countries whose numbers are known without a calling code.
pub(crate) struct Regions {
    names: Vec<String>,
    codes: OnceLock<Vec<u16>>,
}

fn compiled(source: &str, end: &str) -> Option<Regex> {
    Regex::new(&format!("(?x-u)^(?:{source}){end}")).ok()
}

fn kinds_of_line(country: &Metadata) -> impl Iterator<Item = &Descriptor> {
    let all = country.descriptors();
    let shared = [all.toll_free(), all.premium_rate(), all.shared_cost(), all.uan()];
    [all.fixed_line(), all.mobile(), all.personal_number(), all.voip(), all.pager()].into_iter().chain(shared).flatten()
}

impl Plan {
    fn of(code: u16) -> Option<&'static Plan> {
        let build = || {
            let countries = DATABASE.by_code(&code)?;
            let lines = || countries.iter().copied().flat_map(kinds_of_line);
            let sources: Vec<_> = lines().map(|line| line.national_number().as_str()).collect();
            Some(Box::new(Plan {
                main: countries.first()?,
                numbers: compiled(&sources.join("|"), "$")?,
                lengths: lines().flat_map(Descriptor::possible_length).copied().collect(),
                layouts: OnceLock::new(),
            }))
        };
        PLANS.get(usize::from(code))?.get_or_init(build).as_deref()
    }

    fn without_trunk_prefix<'a>(&self, digits: &'a str) -> Option<&'a str> {
        digits.strip_prefix(self.main.national_prefix()?)
    }

    fn layout_of(&self, national: &str) -> Option<&Layout> {
        let layout = |format: &phonenumber::metadata::Format| {
            Some(Layout {
                leading: format.leading_digits().last().and_then(|leading| compiled(leading.as_str(), "")),
                groups: compiled(format.pattern().as_str(), "$")?,
                needs_trunk_prefix: format.national_prefix().is_some_and(|rule| rule.contains("$NP"))
                    && !format.is_national_prefix_optional(),
            })
        };
        self.layouts.get_or_init(|| self.main.formats().iter().filter_map(layout).collect()).iter().find(|layout| {
            layout.leading.as_ref().is_none_or(|leading| leading.is_match(national)) && layout.groups.is_match(national)
        })
    }

    /// `breaks` counts the digits before each separator. Many other numbers are valid somewhere, so a number must also
    /// be written as that country writes it.
    fn judge_national(&self, digits: &str, breaks: &[usize]) -> Option<Evidence> {
        let national = self.without_trunk_prefix(digits).unwrap_or(digits);
        let trunk = digits.len() - national.len();
        let layout = self.numbers.is_match(national).then(|| self.layout_of(national))??;
        let groups = layout.groups.captures(national)?;
        let usual: Vec<_> = groups.iter().skip(2).flatten().map(|group| trunk + group.start()).collect();
        let breaks = breaks.strip_prefix(&[trunk]).unwrap_or(breaks);
        match trunk {
            0 => (!layout.needs_trunk_prefix && (breaks.is_empty() || breaks == usual)).then_some(Evidence::Form),
            // People group the digits after the area code as they like, and many do not know where that ends.
            _ if breaks.first() == usual.first() => Some(Evidence::Sure),
            _ => (breaks.is_empty() || digits.starts_with('0')).then_some(Evidence::Form),
        }
    }
}

/// `digits` start with a calling code. A number of the right length may be newer than the data.
pub(crate) fn judge_international(digits: &str) -> Option<Evidence> {
    if digits.starts_with('0') {
        return None;
    }
    let (plan, rest) = (1..=3).find_map(|at| Some((Plan::of(digits.get(..at)?.parse().ok()?)?, &digits[at..])))?;
    let judge = |national: &str| match plan.numbers.is_match(national) {
        true => Some(Evidence::Sure),
        false => plan.lengths.iter().any(|length| usize::from(*length) == national.len()).then_some(Evidence::Form),
    };
    judge(rest).max(plan.without_trunk_prefix(rest).and_then(judge))
}

impl Regions {
    pub fn new(names: &[String]) -> Result<Regions, String> {
        let names: Vec<_> = names.iter().map(|name| name.to_ascii_uppercase()).collect();
        match names.iter().find(|name| name.parse::<country::Id>().is_err()) {
            Some(name) => Err(format!("`{name}` in `regions` is not a country's code, such as `US` or `GB`")),
            None => Ok(Regions { names, codes: OnceLock::new() }),
        }
    }

    pub fn judge(&self, &Number { shape, digits, .. }: &Number) -> Option<Evidence> {
        let groups = shape.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty());
        let ends = groups.scan(0, |end, group| {
            *end += group.len();
            Some(*end)
        });
        let breaks: Vec<_> = ends.filter(|end| *end < digits.len()).collect();
        // This spares timestamps and most ids the loading of the data.
        if breaks.is_empty()
            && !matches!((digits.as_bytes()[0], digits.len()), (b'0', 10..=12) | (b'2'.., 10) | (_, 11))
        {
            return None;
        }
        let codes = self.codes.get_or_init(|| {
            let mut codes: Vec<_> = self
                .names
                .iter()
                .filter_map(|name| DATABASE.by_id(name.as_str()))
                .map(Metadata::country_code)
                .collect();
            codes.dedup();
            codes
        });
        codes.iter().filter_map(|code| Plan::of(*code)?.judge_national(digits, &breaks)).max()
    }
}
