//! The kinds of `tables.flow`.

mod cache;

use flow_ir::Field;
use flow_protocol::TableCall;

pub(crate) use self::cache::{mapping_key, read_mapping, write_mapping};
use crate::control::encoding_of;
use crate::declared::*;

pub(crate) async fn read_table(cx: &Cx, args: args::ReadTable<'_>) -> Res<results::ReadTable> {
    let call = TableCall {
        file: FileRef::clone(args.file),
        sheet: args.sheet.map(str::to_owned),
        header_row: args.header_row.map(|row| row as u32),
        separator: args.separator.map(str::to_owned),
        encoding: encoding_of(args.encoding),
    };
    let table = cx.call(call).await?;
    // A flow may never read its `warnings`.
    table.warnings.iter().for_each(|warning| cx.warn(&format!("{}: {warning}", args.file.name)));
    let texts = |texts: Vec<String>| -> Vec<Name> { texts.into_iter().map(Arc::from).collect() };
    let headers = texts(table.headers);
    let row = |cells: Vec<String>| headers.iter().cloned().zip(cells.into_iter().map(Name::from)).collect();
    Ok(results::ReadTable {
        rows: table.rows.into_iter().map(row).collect(),
        headers,
        row_numbers: table.lines.into_iter().map(i64::from).collect(),
        title: table.title.map(Arc::from),
        sheet: table.sheet.map(Arc::from),
        sheets: texts(table.sheets),
        warnings: texts(table.warnings),
    })
}

pub(crate) async fn fields_of_type(cx: &Cx, ty: Option<&Type>) -> Res<results::FieldsOfType> {
    let program = cx.program();
    let Some(Type::Record(fields)) = ty.map(|ty| program.resolve(ty)) else {
        let example = "mapColumns<{ id: string, amount: float }>";
        return Err(FlowError::configuration(format!("the target must be a record, as in `{example}`")));
    };
    let describe = |field: &Field| {
        let ty = program.resolve(&field.ty);
        results::FieldsOfTypeFields {
            name: field.name.clone(),
            r#type: program.resolve(ty.required()).to_string().into(),
            required: !matches!(ty, Type::Optional(_)),
            description: field.doc.clone(),
        }
    };
    Ok(results::FieldsOfType { fields: fields.iter().map(describe).collect() })
}
