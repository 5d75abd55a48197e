//! Records that share their keys, and the evaluator's short cuts, which must change nothing.

use std::collections::BTreeMap;

use flow_ir::{Expr, Function, Name, Record, Value, key_name};
use flow_machine::{Evaluator, Res};
use indexmap::IndexMap;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::compile;

const TABLE: &str = r#"
type Row = { name: string, cents: int, open: bool, price: float, note: string?, inner: { id: int }? }
fn table(n: int) -> [Row] = [{ name: "c{{ i % 7 }}", cents: i * 31 % 11, open: i % 3 == 0, price: i / 4, inner: if i % 2 == 0 then { id: i } else null } for i in range(n)]
fn long(n: int) -> string = join(["0123456789" for _ in range(n)])
"#;

/// The value of an expression where `n` is 200, and its steps.
fn evaluate(expression: &str) -> (Res<Value>, u64) {
    let program = compile(&format!(
        "{TABLE} fn case(n: int) -> int = {expression}
         flow main(n: int) -> int {{ output: case(n) }}"
    ));
    let (_, case) = program.functions.iter().find(|(key, _)| key_name(key) == "case").unwrap();
    let evaluator = Evaluator::new(program.clone(), BTreeMap::new());
    (evaluator.evaluate(&case.body, &[Value::Int(200)]), evaluator.spent())
}

/// Stored runs replay by these counts, which are those of an evaluator with no short cuts.
#[test]
fn short_cuts_take_the_same_steps() {
    let cases = [
        (r#"len([r for r in table(n) if r.open and r.name == "c3"])"#, 10, 7452),
        ("len([r for r in table(n) if not r.open or r.cents >= 5 and r.price < 9.5])", 140, 7926),
        ("sum([r.inner.id ?? r.cents for r in table(n)])", 10404, 7707),
        ("len([r for r in table(n) if r.note == null and r.inner != null])", 100, 8807),
        ("sum([if r.open then r.cents else n for r in table(n)])", 26930, 7574),
        ("len([r for r in table(n) if r.open and len(r.name) > 1 or r.price == r.cents])", 67, 8507),
        (r#"len([[a == b for a in [long(n), "a"]] for b in [long(n), long(6), long(7)]])"#, 3, 3903),
        ("sum([r.cents for r in [{ ...r, cents: 1 } for r in table(n)]])", 200, 9108),
        (r#"sortBy(table(n), "name")[-1].cents ?? 0"#, 6, 6711),
        (
            r#"len("{% for r in table(n) %}{% if r.open %}{{ r.name }} {{ r.inner.id ?? 0 }}{% endif %}{% endfor %}")"#,
            317,
            7484,
        ),
        (
            "len([a for a in table(n) if a.open == (a.cents > 1 and a.cents > 2 and a.cents > 3 and a.cents > 4 and a.cents > 5 and a.cents > 6 and a.cents > 7 and a.cents > 8 and a.cents > 9)])",
            127,
            13034,
        ),
        (
            r#"len([r for r in table(n) if r.inner != null and r.inner.id > 20 or not (r.name < "c3" or r.open != true)])"#,
            110,
            9498,
        ),
        ("len([r for r in table(n) if r.open and r.price > n or r.cents <= 2.5])", 55, 8430),
        (r#"len([a for a in [long(i % 9) for i in range(n)] if a != "" and a >= "0123456789"])"#, 177, 7814),
        ("len([[b for b in table(40) if b.cents == a.cents and a.open] for a in table(round(n / 50))])", 4, 6524),
        (
            r#"len(toJson([r.price for r in sortBy([{ ...r, name: "customer {{ r.cents }}" } for r in table(n)], "name")]))"#,
            1061,
            10228,
        ),
    ];
    for (expression, value, steps) in cases {
        assert_eq!(evaluate(expression), (Ok(Value::Int(value)), steps), "{expression}");
    }
}

#[test]
fn a_failure_after_a_filter_names_its_place_in_the_result() {
    let (result, _) = evaluate("len([{ a: 1 / (i - 150) } for i in range(n) if i >= 100])");
    assert_eq!(result.unwrap_err().message, "`[50].a`: division by zero");
}

#[test]
fn a_record_is_an_ordered_map_whichever_keys_it_expects() {
    let mut random = StdRng::seed_from_u64(1);
    let mut model = Record::new();
    let names = Vec::from_iter((0..40).map(|number| Name::from("k".repeat(number % 20) + &number.to_string())));
    for _ in 0..300 {
        let before = format!("{model:?}");
        let (mut record, mut map) = (Record::like(&model), IndexMap::new());
        let followed = model.keys().take(random.random_range(0..40));
        let others = Vec::from_iter((0..random.random_range(0..12)).map(|_| &names[random.random_range(0..40)]));
        for (number, key) in (0..).zip(followed.chain(others)) {
            assert_eq!(record.insert(key.clone(), Value::Int(number)), map.insert(key.clone(), Value::Int(number)));
        }
        assert!(record.iter().eq(&map));
        assert!(names.iter().all(|name| record.get(name) == map.get(name)));
        assert_eq!(record, map.clone().into_iter().rev().collect::<Record>());
        let stored = serde_json::to_string(&record).unwrap();
        assert_eq!(stored, serde_json::to_string(&map).unwrap());
        assert!(serde_json::from_str::<Record>(&stored).unwrap().into_iter().eq(map));
        assert_eq!(format!("{model:?}"), before);
        model = record;
    }
}

#[test]
fn rows_of_json_share_their_keys_and_keep_their_own_order() {
    let json = json!([{ "a": 1, "b": 2 }, { "a": 3, "b": 4 }, { "b": 5, "a": 6 }, { "b": 7 }, {}]);
    let value = Value::from_json(&json);
    assert_eq!(value.to_json().to_string(), json.to_string());
    let Value::List(rows) = value else { panic!("a list") };
    let [Value::Record(first), Value::Record(second), ..] = &rows[..] else { panic!("records") };
    assert_eq!(first.shape_address(), second.shape_address());
}

#[test]
fn sorting_is_exact_and_stable_where_keys_are_close() {
    fn check<K: Clone>(keys: &[K], value: fn(K) -> Value, order: fn(&K, &K) -> std::cmp::Ordering) {
        let mut random = StdRng::seed_from_u64(2);
        let mut rows = Vec::from_iter((0..300).map(|id| (keys[random.random_range(0..keys.len())].clone(), id)));
        let list = |rows: &[(K, i64)]| {
            Value::list(
                rows.iter().map(|(key, id)| Value::record([("key", value(key.clone())), ("id", Value::Int(*id))])),
            )
        };
        let call = Expr::Call(Function::SortBy, vec![Expr::Literal(list(&rows)), Expr::Literal(Value::string("key"))]);
        rows.sort_by(|one, other| order(&one.0, &other.0));
        assert_eq!(Evaluator::new(Default::default(), BTreeMap::new()).evaluate(&call, &[]), Ok(list(&rows)));
    }
    check(&[i64::MIN, i64::MIN + 1, -1, 0, 1 << 53, (1 << 53) + 1, i64::MAX - 1, i64::MAX], Value::Int, Ord::cmp);
    check(&[-1e300, -0.5, -0.0, 0.0, 5e-324, 0.5, 1e300], Value::Float, |one, other| one.partial_cmp(other).unwrap());
    let texts = [
        "",
        "\0",
        "a",
        "a\0",
        "é",
        "abcdefg",
        "abcdefg\0",
        "abcdefgé",
        "abcdefgè",
        "abcdefg 1234567 b",
        "abcdefg 1234567 a",
    ];
    check(&texts, Value::string, Ord::cmp);
}
