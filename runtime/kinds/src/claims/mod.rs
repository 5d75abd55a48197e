//! The kind of `claims.flow`: reading a reply that names personal data in tags.

use flow_pii::Claim;

use crate::declared::*;
use crate::pii::items_or_problems;

pub(crate) async fn read_pii_claims(_: &Cx, args: args::ReadPiiClaims<'_>) -> Res<results::ReadPiiClaims> {
    let (claims, problems) =
        items_or_problems(flow_pii::read_claims(flow_reply::without_reasoning(args.reply), args.untagged));
    let entity = |Claim { label, value, confidence }| results::PiiEntity {
        r#type: label.into(),
        value: value.into(),
        confidence,
    };
    Ok(results::ReadPiiClaims { claims: claims.into_iter().map(entity).collect(), problems })
}
