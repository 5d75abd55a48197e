//! The kind of `labels.flow`.

use crate::declared::*;

pub(crate) async fn labels_of_type(cx: &Cx, ty: Option<&Type>) -> Res<results::LabelsOfType> {
    let (mut labels, mut pending) = (Vec::new(), vec![ty.unwrap_or(&Type::Json)]);
    while let Some(ty) = pending.pop() {
        match cx.program().resolve(ty) {
            Type::StringLiteral(label) if labels.contains(label) => {}
            Type::StringLiteral(label) => labels.push(label.clone()),
            Type::Union(cases) => pending.extend(cases.iter().rev()),
            _ => {
                let example = r#"classifyDocuments<"invoice" | "receipt">"#;
                return Err(FlowError::configuration(format!("the labels must be string literals, as in `{example}`")));
            }
        }
    }
    Ok(results::LabelsOfType { labels })
}
