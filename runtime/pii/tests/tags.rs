//! Replies in tags, as models really write them.

use flow_pii::{Claim, Verdict, read_claims, read_verdicts};

use crate::finder::claim;

#[test]
fn each_usual_form_gives_the_same_claim() {
    for reply in [
        r#"<entities><entity type="person">Ada & Co</entity></entities>"#,
        "Sure:\n```xml\n<?xml version='1.0'?>\n<PII Label='person'> Ada &amp; Co </PII>\n```",
        "<entities>\n<entity><type>person</type><value><![CDATA[Ada & Co]]></value></entity>\n</entities>",
        r#"<entity type="person" value="Ada &#38; Co"/>"#,
        "<text>Write to <PERSON>Ada & Co</PERSON> if 1 < 2.</text>",
    ] {
        assert_eq!(read_claims(reply, Some("a text")), Ok(vec![claim("person", "Ada & Co")]), "{reply}");
    }
    let sure = Claim { confidence: Some(0.25), ..claim("city", "Rome") };
    let nested = read_claims(r#"<address>1 Via A, <city confidence="0.25">Rome</city></address>"#, None);
    assert_eq!(nested, Ok(vec![sure, claim("address", "1 Via A, Rome")]));
}

#[test]
fn only_a_clear_nothing_is_nothing() {
    for reply in ["<entities/>", "<entities>\n</entities>", "a text\n"] {
        assert_eq!(read_claims(reply, Some("a text")), Ok(vec![]), "{reply}");
    }
    let deep = "<a>".repeat(10_000);
    for reply in ["", "Ada is a person.", "<entities><person>Ada</person>", "<entity>Ada</entity>", "<a>x</b>", &deep] {
        assert!(read_claims(reply, Some("a text")).is_err(), "{reply}");
    }
}

#[test]
fn verdicts_go_by_id_or_else_by_order() {
    let both = Ok(vec![Verdict { id: 1, is_pii: true }, Verdict { id: 2, is_pii: false }]);
    assert_eq!(read_verdicts("<verdict id=1>Yes.</verdict> since… <verdict id='2'>drop</verdict>", 5), both);
    assert_eq!(read_verdicts("<verdict>true</verdict><verdict>no</verdict>", 2), both);
    for reply in ["yes", "<verdict>yes</verdict>", "<verdict id=1>maybe</verdict>"] {
        assert!(read_verdicts(reply, 2).is_err(), "{reply}");
    }
}
