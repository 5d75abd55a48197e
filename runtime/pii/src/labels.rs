//! The names of types, which users, models and other tools spell in many ways.

/// Each line holds names that mean the same.
const SYNONYMS: [&str; 14] = [
    "email emailaddress",
    "phone phonenumber telephone telephonenumber",
    "card cardnumber creditcard creditcardnumber",
    "ssn usssn socialsecuritynumber",
    "iban ibancode",
    "ip ipaddress",
    "mac macaddress",
    "crypto walletaddress",
    "passport passportnumber uspassport",
    "dateofbirth dob birthdate",
    "url link",
    "apikey accesstoken",
    "person name fullname personname per",
    "address streetaddress postaladdress",
];

fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Where `names` has `name`, in any letter case and punctuation, or else a synonym of it.
pub fn position_of(names: &[impl AsRef<str>], name: &str) -> Option<usize> {
    let wanted = key(name);
    let position = |fits: &dyn Fn(&str) -> bool| names.iter().position(|own| fits(&key(own.as_ref())));
    position(&|own| own == wanted).or_else(|| {
        let line = SYNONYMS.iter().find(|line| line.split(' ').any(|word| word == wanted))?;
        position(&|own| line.split(' ').any(|word| word == own))
    })
}

/// `dateOfBirth` and `date of birth` become `DATE_OF_BIRTH`.
pub(crate) fn in_capitals(name: &str) -> String {
    let mut words = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_alphanumeric() {
            if !words.is_empty() && (!previous.is_alphanumeric() || previous.is_lowercase() && c.is_uppercase()) {
                words.push('_');
            }
            words.extend(c.to_uppercase());
        }
        previous = c;
    }
    words
}
