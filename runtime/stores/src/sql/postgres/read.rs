//! Rows as JSON. The driver gets every value in binary form, so the server is asked to write the rarer types as text.

use std::collections::HashMap;
use std::error::Error;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flow_ir::{SqlType, Time};
use flow_os::{SIZE_LIMIT, too_large};
use flow_protocol::FlowError;
use serde_json::Value as Json;
use tokio_postgres::types::{FromSql, Kind, Type};
use tokio_postgres::{Client, Row};

use super::bind::Parameter;
use super::error;
use crate::Res;
use crate::sql::{CELL_BYTES, float};

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_MICROS: i64 = 946_684_800_000_000;
const DAY_MICROS: i64 = 86_400_000_000;
/// A `select` has at most 1,664 columns.
const TEXTS_A_STATEMENT: usize = 1000;
const MAX_DIMENSIONS: usize = 6;

pub(super) fn sql_type(ty: &Type) -> SqlType {
    match (ty.kind(), ty) {
        (Kind::Domain(inner), _) => sql_type(inner),
        (Kind::Array(item), _) => SqlType::Array(Box::new(sql_type(item))),
        (_, &Type::BOOL) => SqlType::Bool,
        (_, &Type::INT2 | &Type::INT4 | &Type::INT8 | &Type::OID) => SqlType::Int,
        (_, &Type::FLOAT4 | &Type::FLOAT8) => SqlType::Float,
        (_, &Type::NUMERIC) => SqlType::Decimal,
        (_, &Type::BYTEA) => SqlType::Bytes,
        (_, &Type::TIMESTAMP | &Type::TIMESTAMPTZ) => SqlType::Time,
        (_, &Type::DATE) => SqlType::Date,
        (_, &Type::INTERVAL) => SqlType::Interval,
        (_, &Type::JSON | &Type::JSONB) => SqlType::Json,
        _ => SqlType::Text,
    }
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Raw<'a>, Box<dyn Error + Sync + Send>> {
        Ok(Raw(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

fn cells(row: &Row) -> impl Iterator<Item = (&Type, Option<&[u8]>)> {
    let cell = |at: usize| row.try_get::<_, Option<Raw>>(at).ok().flatten().map(|raw| raw.0);
    row.columns().iter().enumerate().map(move |(at, column)| (column.type_(), cell(at)))
}

pub(super) fn sizes(row: &Row) -> impl Iterator<Item = usize> {
    cells(row).map(|(_, raw)| raw.map_or(0, <[u8]>::len))
}

pub(super) async fn rows(client: &Client, rows: &[Row]) -> Res<Vec<Vec<Json>>> {
    let mut reader = Reader::default();
    let read = reader.rows(rows)?;
    if reader.texts.is_empty() {
        return Ok(read);
    }
    drop(read);
    let mut wanted = Vec::from_iter(reader.texts.iter_mut());
    for part in wanted.chunks_mut(TEXTS_A_STATEMENT) {
        // Unlike a cast, `concat` gives just what `psql` shows.
        let columns = Vec::from_iter((1..=part.len()).map(|number| format!("pg_catalog.concat(${number})")));
        let types = Vec::from_iter(part.iter().map(|((ty, _), _)| (*ty).clone()));
        let values = Vec::from_iter(part.iter().map(|((_, raw), _)| Parameter::binary(raw.to_vec())));
        let asking = async {
            let statement = client.prepare_typed(&format!("SELECT {}", columns.join(",")), &types).await?;
            let stream = client.query_raw(&statement, values).await?;
            futures::TryStreamExt::try_collect::<Vec<Row>>(stream).await
        };
        let answer = asking.await.map_err(error).map_err(|error| match error.error_type.retryable() {
            true => error,
            false => FlowError::validation(format!("Cast the result's unusual columns to `text`: {}", error.message)),
        })?;
        for (at, (_, text)) in part.iter_mut().enumerate() {
            **text = answer.first().and_then(|row| row.try_get(at).ok()).ok_or_else(malformed)?;
        }
    }
    reader.rows(rows)
}

fn malformed() -> FlowError {
    FlowError::validation("The server sent a value that does not have the form of its type.")
}

#[derive(Default)]
struct Reader<'a> {
    /// The values that only the server can write. Each is empty until it has been asked.
    texts: HashMap<(&'a Type, &'a [u8]), String>,
    /// A short value can have a long text, as `1e100000` has.
    bytes: usize,
}

impl<'a> Reader<'a> {
    fn rows(&mut self, rows: &'a [Row]) -> Res<Vec<Vec<Json>>> {
        self.bytes = 0;
        let mut read = Vec::with_capacity(rows.len());
        for row in rows {
            let row: Option<Vec<Json>> = cells(row).map(|(ty, raw)| self.value(ty, raw)).collect();
            if self.bytes > 2 * SIZE_LIMIT {
                return Err(too_large("The statement's result"));
            }
            read.push(row.ok_or_else(malformed)?);
        }
        Ok(read)
    }

    fn value(&mut self, ty: &'a Type, raw: Option<&'a [u8]>) -> Option<Json> {
        let value = match raw {
            _ if self.bytes > 2 * SIZE_LIMIT => return None,
            Some(raw) => self.present(ty, raw)?,
            None => Json::Null,
        };
        self.bytes += CELL_BYTES + value.as_str().map_or(0, str::len);
        Some(value)
    }

    fn present(&mut self, ty: &'a Type, raw: &'a [u8]) -> Option<Json> {
        let text = |raw: &[u8]| std::str::from_utf8(raw).ok().map(Json::from);
        let since_2000 = |micros: i64| Time::from_micros(micros.checked_add(EPOCH_MICROS)?);
        let known = match (ty.kind(), ty) {
            (Kind::Domain(inner), _) => return self.present(inner, raw),
            (Kind::Array(item), _) => return self.array(item, raw),
            (Kind::Enum(_), _) | (_, &Type::TEXT | &Type::VARCHAR | &Type::BPCHAR | &Type::NAME | &Type::JSON) => {
                return text(raw);
            }
            (_, &Type::JSONB) => return text(raw.strip_prefix(&[1])?),
            (_, &Type::VOID) => Some("".into()),
            (_, &Type::BOOL) => Some((raw != [0]).into()),
            (_, &Type::INT2) => Some(i16::from_be_bytes(raw.try_into().ok()?).into()),
            (_, &Type::INT4) => Some(i32::from_be_bytes(raw.try_into().ok()?).into()),
            (_, &Type::INT8) => Some(i64::from_be_bytes(raw.try_into().ok()?).into()),
            (_, &Type::OID) => Some(u32::from_be_bytes(raw.try_into().ok()?).into()),
            // By its shortest digits, so that 0.1 does not become 0.10000000149011612.
            (_, &Type::FLOAT4) => Some(float(f32::from_be_bytes(raw.try_into().ok()?).to_string().parse().ok()?)),
            (_, &Type::FLOAT8) => Some(float(f64::from_be_bytes(raw.try_into().ok()?))),
            (_, &Type::NUMERIC) => decimal(raw).map(Json::from),
            (_, &Type::BYTEA) => Some(BASE64_STANDARD.encode(raw).into()),
            (_, &Type::UUID) if raw.len() == 16 => {
                Some([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| const_hex::encode(&raw[part])).join("-").into())
            }
            (_, &Type::TIMESTAMP | &Type::TIMESTAMPTZ) => {
                since_2000(i64::from_be_bytes(raw.try_into().ok()?)).map(|time| time.to_string().into())
            }
            (_, &Type::DATE) => {
                let micros = i64::from(i32::from_be_bytes(raw.try_into().ok()?)).checked_mul(DAY_MICROS);
                micros.and_then(since_2000).and_then(|time| Some(time.to_string().split_once('T')?.0.into()))
            }
            _ => None,
        };
        known.or_else(|| Some(self.texts.entry((ty, raw)).or_default().as_str().into()))
    }

    fn array(&mut self, item: &'a Type, mut raw: &'a [u8]) -> Option<Json> {
        let dimensions = usize::try_from(take_int(&mut raw)?).ok().filter(|count| *count <= MAX_DIMENSIONS)?;
        // Its flags and its items' type.
        raw = raw.get(8..)?;
        let mut lengths = Vec::new();
        for _ in 0..dimensions {
            lengths.push(take_int(&mut raw)?);
            // The first index.
            take_int(&mut raw)?;
        }
        if lengths.is_empty() { Some(Json::Array(Vec::new())) } else { self.items(item, &lengths, &mut raw) }
    }

    fn items(&mut self, item: &'a Type, lengths: &[i32], raw: &mut &'a [u8]) -> Option<Json> {
        if let Some((length, inner)) = lengths.split_first() {
            return (0..*length).map(|_| self.items(item, inner, raw)).collect();
        }
        let Ok(size) = usize::try_from(take_int(raw)?) else { return self.value(item, None) };
        let (own, rest) = raw.split_at_checked(size)?;
        *raw = rest;
        self.value(item, Some(own))
    }
}

fn take_int(raw: &mut &[u8]) -> Option<i32> {
    let (first, rest) = raw.split_first_chunk()?;
    *raw = rest;
    Some(i32::from_be_bytes(*first))
}

/// A `numeric` is groups of four digits, of which the first counts 10000 to the power of `weight`. `None` if not finite.
fn decimal(raw: &[u8]) -> Option<String> {
    let words = Vec::from_iter(raw.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)));
    let [_, weight, sign @ (0 | 0x4000), scale, ref groups @ ..] = words[..] else { return None };
    let (weight, scale) = (i32::from(weight.cast_signed()), usize::from(scale));
    let group = |at: i32| format!("{:04}", usize::try_from(at).ok().and_then(|at| groups.get(at)).unwrap_or(&0));
    let whole = String::from_iter((0..=weight).map(group));
    let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    let fraction = String::from_iter((weight + 1..).take(scale.div_ceil(4)).map(group));
    let (minus, point) = (if sign == 0 { "" } else { "-" }, if scale == 0 { "" } else { "." });
    Some(format!("{minus}{whole}{point}{}", fraction.get(..scale)?))
}
