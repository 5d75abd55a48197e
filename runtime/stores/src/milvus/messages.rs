//! The parts of Milvus's protobuf messages that Flow uses. Fields that are left out keep their defaults, which for
//! the level of consistency is Strong.

use prost::Message;

pub const INT64: i32 = 5;
pub const VARCHAR: i32 = 21;
pub const FLOAT_VECTOR: i32 = 101;

/// Each field is its number, its protobuf type, and its Rust declaration.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($tag:literal [$($kind:tt)*] $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Message)]
        pub struct $name {
            $(#[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

messages! {
    Status {
        "1" [int32] error_code: i32, "2" [string] reason: String, "3" [int32] code: i32, "4" [bool] retriable: bool,
    }
    /// Every reply that is not itself a status starts with one.
    Reply { "1" [message] status: Option<Status>, }
    Pair { "1" [string] key: String, "2" [string] value: String, }

    /// For `HasCollection`, `DescribeCollection` and `LoadCollection`.
    AboutCollection { "3" [string] name: String, }
    Exists { "2" [bool] value: bool, }
    Description { "13" [message, repeated] properties: Vec<Pair>, }
    GetLoadState { "2" [string] name: String, }
    LoadState { "2" [int32] state: i32, }
    Collections { "2" [string, repeated] names: Vec<String>, }
    CreateCollection {
        "3" [string] name: String, "4" [message] schema: Option<Schema>, "7" [message, repeated] properties: Vec<Pair>,
    }
    CreateIndex { "3" [string] name: String, "4" [string] field: String, "5" [message, repeated] params: Vec<Pair>, }
    Schema { "1" [string] name: String, "4" [message, repeated] fields: Vec<Field>, }
    Field {
        "2" [string] name: String, "3" [bool] is_primary: bool, "5" [int32] data_type: i32,
        "6" [message, repeated] params: Vec<Pair>,
    }

    Upsert { "3" [string] name: String, "5" [message, repeated] columns: Vec<Column>, "7" [uint32] rows: u32, }
    Delete { "3" [string] name: String, "5" [string] filter: String, }
    Query {
        "3" [string] name: String, "4" [string] filter: String, "5" [string, repeated] fields: Vec<String>,
        "9" [message, repeated] params: Vec<Pair>,
    }
    Rows { "2" [message, repeated] columns: Vec<Column>, }
    Search {
        "3" [string] name: String, "5" [string] filter: String, "6" [message] vectors: Option<Placeholders>,
        "7" [int32] filter_type: i32, "8" [string, repeated] fields: Vec<String>,
        "9" [message, repeated] params: Vec<Pair>, "12" [int64] queries: i64,
    }
    Placeholders { "1" [message] first: Option<Placeholder>, }
    Placeholder { "1" [string] tag: String, "2" [int32] data_type: i32, "3" [bytes] value: Vec<u8>, }
    Searched { "2" [message] hits: Option<Hits>, }
    Hits { "3" [message, repeated] columns: Vec<Column>, "4" [float, repeated] scores: Vec<f32>, }

    Column {
        "1" [int32] data_type: i32, "2" [string] name: String, "3" [message] scalars: Option<Scalars>,
        "4" [message] vectors: Option<Vectors>,
    }
    Scalars { "3" [message] longs: Option<Longs>, "6" [message] strings: Option<Strings>, }
    Longs { "1" [int64, repeated] data: Vec<i64>, }
    Strings { "1" [string, repeated] data: Vec<String>, }
    Vectors { "1" [int64] dimensions: i64, "2" [message] floats: Option<Floats>, }
    Floats { "1" [float, repeated] data: Vec<f32>, }
}

pub fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> Vec<Pair> {
    pairs.map(|(key, value)| Pair { key: key.into(), value: value.into() }).into()
}

impl Column {
    pub fn of_strings(name: &str, data: impl Iterator<Item = String>) -> Column {
        let scalars = Some(Scalars { longs: None, strings: Some(Strings { data: data.collect() }) });
        Column { data_type: VARCHAR, name: name.into(), scalars, vectors: None }
    }

    pub fn of_longs(name: &str, data: Vec<i64>) -> Column {
        let scalars = Some(Scalars { longs: Some(Longs { data }), strings: None });
        Column { data_type: INT64, name: name.into(), scalars, vectors: None }
    }

    pub fn of_vectors(name: &str, dimensions: usize, data: Vec<f32>) -> Column {
        let vectors = Some(Vectors { dimensions: dimensions as i64, floats: Some(Floats { data }) });
        Column { data_type: FLOAT_VECTOR, name: name.into(), scalars: None, vectors }
    }
}

fn scalars<'a>(columns: &'a [Column], name: &'a str) -> impl Iterator<Item = &'a Scalars> {
    columns.iter().filter(move |column| column.name == name).flat_map(|column| &column.scalars)
}

/// The values of a column, which may come in several pieces.
pub fn strings<'a>(columns: &'a [Column], name: &'a str) -> impl Iterator<Item = String> + 'a {
    scalars(columns, name).flat_map(|scalars| &scalars.strings).flat_map(|strings| strings.data.iter().cloned())
}

pub fn longs<'a>(columns: &'a [Column], name: &'a str) -> impl Iterator<Item = i64> + 'a {
    scalars(columns, name).flat_map(|scalars| &scalars.longs).flat_map(|longs| longs.data.iter().copied())
}
