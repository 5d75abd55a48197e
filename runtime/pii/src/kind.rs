//! The kinds of personal data that have a built-in pattern.

macro_rules! kinds {
    ($($variant:ident $name:literal $noun:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($variant,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$variant),*];

            /// Its name as a `type`.
            pub fn name(self) -> &'static str {
                match self { $(Kind::$variant => $name,)* }
            }

            /// Its name in a sentence.
            pub fn noun(self) -> &'static str {
                match self { $(Kind::$variant => $noun,)* }
            }
        }
    };
}

kinds! {
    Email "email" "email address"
    Phone "phone" "phone number"
    Card "card" "card number"
    Ssn "ssn" "social security number"
    Iban "iban" "IBAN"
    Ip "ip" "IP address"
    Mac "mac" "MAC address"
    Crypto "crypto" "wallet address"
    ApiKey "apiKey" "API key"
    Passport "passport" "passport number"
    DateOfBirth "dateOfBirth" "date of birth"
    Url "url" "URL"
}

impl Kind {
    /// Its name in markers.
    pub fn label(self) -> String {
        crate::labels::in_capitals(self.name())
    }
}
