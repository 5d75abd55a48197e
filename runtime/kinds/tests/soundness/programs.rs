//! Random programs, one statement a line. The lines that the checker refuses are dropped until the rest check.

use flow_compiler::Compiler;
use flow_ir::{Field, Program, Type};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::expressions::Writer;
use super::narrowing::Attempt;
use super::values::{any_type, data_type, record_of, union};

pub const MAIN: &str = "main.flow";
pub const IMPORTS: &str = "use { Small, Tree, Shape, chat, quiet, holds, same, listed, boxed, unboxed, either, echoed, same as alike } from \"./library.flow\"";

/// Names begin with a letter that says what they are for:
/// `c` a constant, `t` a node that takes a value of its flow's parameter's type, `l` a law, which must run and hold,
/// `k` a loop that counts, `s` a `t` that relies on narrowing and cannot fail, and `w` a node that works for an `s`.
struct Line {
    name: String,
    text: String,
    /// It stands outside the flow.
    is_item: bool,
}

pub struct Generated {
    pub source: String,
    /// The lines of its constants and functions.
    pub constants: String,
    pub program: Program,
    pub params: Vec<(String, Type)>,
    pub refused: usize,
    /// Each with whether the checker accepted it.
    pub attempts: Vec<(Attempt, bool)>,
}

pub struct Draft {
    pub writer: Writer,
    pub params: Vec<(String, Type)>,
    pub attempts: Vec<Attempt>,
    lines: Vec<Line>,
}

impl Draft {
    pub fn add(&mut self, letter: char, is_item: bool, text: impl FnOnce(&str) -> String) -> String {
        let name = format!("{letter}{}", self.lines.len());
        self.lines.push(Line { text: text(&name), name: name.clone(), is_item });
        name
    }

    /// `: T = value`, or without the type.
    fn definition(&mut self, ty: &Type, depth: u32) -> String {
        let value = self.writer.expression(ty, depth);
        if self.writer.chance(40) { format!(": {ty} = {value}") } else { format!(" = {value}") }
    }

    fn value(&mut self, is_constant: bool) {
        let (ty, depth) = (any_type(&mut self.writer.random), self.writer.random.random_range(0..3));
        let definition = self.definition(&ty, depth);
        let (letter, keyword) = if is_constant { ('c', "const") } else { ('v', "let") };
        let name = self.add(letter, is_constant, |name| format!("{keyword} {name}{definition}"));
        self.writer.names.push((name, ty));
    }

    fn function(&mut self) {
        let (param, result) = (data_type(&mut self.writer.random, 1), data_type(&mut self.writer.random, 0));
        let body = self.writer.with_name("given", &param, |writer| writer.expression(&result, 1));
        let arrow = if self.writer.chance(50) { format!(" -> {result}") } else { String::new() };
        let body = match self.writer.chance(50) {
            true => format!("= {body}"),
            false => {
                let output = self.writer.with_name("first", &result, |writer| writer.expression(&result, 1));
                format!("{{ let second = {output}, let first = {body}, output: second }}")
            }
        };
        let name = self.add('f', true, |name| format!("fn {name}(given: {param}){arrow} {body}"));
        self.writer.functions.push((name, param, result));
    }

    fn node(&mut self, letter: char, action: &str, ty: Type) -> String {
        let name = self.add(letter, false, |name| format!("node {name}: {action}"));
        self.writer.names.push((name.clone(), ty));
        name
    }

    fn law(&mut self, holds: &str) {
        self.add('l', false, |name| format!("node {name}: holds {{ x: {holds} }}"));
    }

    fn body(&mut self) {
        let (item, result) = (data_type(&mut self.writer.random, 1), data_type(&mut self.writer.random, 1));
        match self.writer.random.random_range(0..6) {
            5 => {
                let (whole, key) = self.writer.walkable(&item, 1);
                let output = self.writer.with_name("place", &key, |writer| {
                    writer.with_name("item", &item, |writer| writer.expression(&result, 1))
                });
                self.node('n', &format!("for place, item in ({whole}) {{ output: {output} }}"), Type::list(result));
            }
            0 | 1 => {
                let list = self.writer.expression(&Type::list(item.clone()), 1);
                let output = self.writer.with_name("item", &item, |writer| writer.expression(&result, 1));
                self.node('n', &format!("for item in ({list}) {{ output: {output} }}"), Type::list(result));
            }
            2 | 3 => {
                let first = self.definition(&item, 0);
                let (output, until) = self.writer.with_name("state", &item, |writer| {
                    (writer.expression(&item, 1), writer.expression(&Type::Bool, 1))
                });
                let (written, first) = first.split_once(" = ").unwrap();
                let fields = format!("max: 2, onMax: \"stop\", until: {until}, output: {output}");
                self.node('n', &format!("loop state{written} = ({first}) {{ {fields} }}"), item);
            }
            _ => {
                let first = self.writer.expression(&Type::INT, 0);
                self.node('k', &format!("loop state = ({first}) {{ max: 5, output: state + 1 }}"), Type::INT);
            }
        }
    }

    fn generic_call(&mut self) {
        let ty = data_type(&mut self.writer.random, 1);
        let definition = self.writer.expression(&ty, 1);
        let given = self.add('v', false, |name| format!("let {name}: {ty} = {definition}"));
        let (written, argument) =
            if self.writer.chance(50) { (format!("<{ty}>"), ty) } else { (String::new(), Type::Json) };
        let (flow, result) = self.writer.pick(&[
            ("same", argument.clone()),
            ("alike", argument.clone()),
            ("echoed", argument.clone()),
            ("unboxed", argument.clone()),
            ("listed", Type::list(argument.clone())),
            ("boxed", record_of("value", argument.clone())),
            ("either", union(argument.required().clone(), Type::INT)),
        ]);
        let passed = match flow {
            "unboxed" => self.add('v', false, |name| format!("let {name} = {{ value: {given} }}")),
            _ => given.clone(),
        };
        let name = self.node('n', &format!("{flow}{written} {{ x: {passed} }}"), result);
        if written.is_empty() && matches!(flow, "same" | "echoed" | "unboxed") {
            self.law(&format!("toJson({name}) == toJson({given})"));
        }
    }

    fn equality(&mut self) {
        let inner = data_type(&mut self.writer.random, 0);
        let record = Type::record([Field::new("a", inner.clone()), Field::new("b", Type::INT.optional())]);
        let ty = self.writer.pick(&[record.clone(), Type::list(record), inner]);
        let (first, second) = (self.writer.expression(&ty, 0), self.writer.expression(&ty, 0));
        let second = if self.writer.chance(50) { first.clone() } else { second };
        let name = self.add('v', false, |name| format!("let {name}: {ty} = {first}"));
        let other = self.writer.pick(&[format!("{second} == {name}"), format!("{name} in [{second}]")]);
        self.law(&format!("({name} == {second}) == ({other})"));
    }

    /// A comparison of numbers that are hard to tell apart, as the type `true` or `false`.
    fn claim(&mut self) {
        let close = ["9007199254740992", "9007199254740993", "9007199254740992.0", "9223372036854775807", "9.3e18"];
        let [left, right] = [(); 2].map(|()| self.writer.pick(&close));
        let (operator, ty) = (self.writer.pick(&["==", "!=", "<", ">="]), Type::BoolLiteral(self.writer.chance(50)));
        self.take_as(&ty, &format!("{left} {operator} {right}"));
    }

    /// A value that is converted to a wider type, and then offered as its first one.
    fn conversion(&mut self) {
        let first = data_type(&mut self.writer.random, 0);
        let wider = self.writer.pick(&[Type::FLOAT, Type::Json, first.clone().optional()]);
        let value = self.writer.expression(&first, 0);
        let name = self.add('v', false, |name| format!("let {name} = {value}"));
        let converted = self.add('v', false, |own| format!("let {own}: {wider} = {name}"));
        self.take_as(&first, &converted);
        self.writer.names.push((converted, wider));
    }

    fn after_a_node(&mut self) {
        let action = self.writer.pick(&["quiet {}", "boxed { x: 1 }"]);
        let before = self.add('n', false, |name| format!("node {name}: {action}"));
        self.add('l', false, |name| format!("node {name}: holds {{ when: {before} != null, x: true }}"));
    }

    fn take(&mut self) {
        let random = &mut self.writer.random;
        let ty = match random.random_range(0..self.writer.names.len() * 3 / 2) {
            named if named < self.writer.names.len() => self.writer.names[named].1.clone(),
            _ => any_type(random),
        };
        let depth = random.random_range(0..3);
        let value = self.writer.expression(&ty, depth);
        self.take_as(&ty, &value);
    }

    pub fn take_as(&mut self, ty: &Type, value: &str) {
        let separator = if ty.connector_sort().is_some() { " <-" } else { ":" };
        let flow = self.add('g', true, |name| format!("flow {name}(x: {ty}) {{}}"));
        self.add('t', false, |name| format!("node {name}: {flow} {{ x{separator} {value} }}"));
    }

    fn texts_of(&self, letters: &[char]) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(move |line| line.name.starts_with(letters)).map(|line| &*line.text)
    }

    /// Each line of the text, with its statement if it is one.
    fn written(&self) -> Vec<(Option<&Line>, String)> {
        let lines = |is_item| self.lines.iter().filter(move |line| line.is_item == is_item);
        let params: Vec<String> = self.params.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        // Each of these may fail without ending the run.
        let handled = lines(false).filter(|line| line.name.starts_with(['t', 'l', 's']));
        let errors: Vec<String> = handled.map(|line| format!("errorOf({}) == null", line.name)).collect();
        let mut all = vec![(None, IMPORTS.to_owned())];
        all.extend(lines(true).map(|line| (Some(line), line.text.clone())));
        all.push((None, format!("flow main({}) -> [bool] {{", params.join(", "))));
        all.extend(lines(false).map(|line| (Some(line), format!("  {}", line.text))));
        all.push((None, format!("  output: [{}] }}", errors.join(", "))));
        all
    }

    /// Also drops the lines that mention a dropped one.
    fn drop_lines(&mut self, mut names: Vec<String>) {
        self.lines.retain(|line| {
            let mut words = line.text.split(|c: char| !c.is_ascii_alphanumeric());
            let goes = words.any(|word| names.iter().any(|name| name == word));
            names.extend(goes.then(|| line.name.clone()));
            !goes
        });
    }
}

/// `Err` has a program that the checker failed on, and `Ok(None)` means that nothing worth running was left.
pub fn generate(compiler: &mut Compiler, seed: u64) -> Result<Option<Generated>, String> {
    let writer = Writer { random: StdRng::seed_from_u64(seed), names: Vec::new(), functions: Vec::new() };
    let mut draft = Draft { writer, params: Vec::new(), attempts: Vec::new(), lines: Vec::new() };
    (0..draft.writer.random.random_range(0..3)).for_each(|_| draft.value(true));
    if draft.writer.chance(20) {
        draft.function();
    }
    let mut params = vec![("flag".to_owned(), Type::Bool), ("attached".to_owned(), Type::File)];
    params.extend(["p", "q"].map(|name| (name.to_owned(), data_type(&mut draft.writer.random, 1))));
    draft.writer.names.extend_from_slice(&params);
    draft.params = params;
    // These come first, so that no other failure ends the run before them.
    draft.narrowing();
    if draft.writer.chance(20) {
        draft.literal_types();
    }
    for _ in 0..2 {
        match draft.writer.random.random_range(0..20) {
            0..=7 => draft.value(false),
            8 => draft.claim(),
            9 => draft.conversion(),
            10..=13 => draft.body(),
            14..=16 => draft.generic_call(),
            17 | 18 => draft.equality(),
            _ => draft.after_a_node(),
        }
    }
    (0..3).for_each(|_| draft.take());

    let drafted = draft.lines.len();
    while draft.texts_of(&['t', 'l', 's']).next().is_some() {
        let lines = draft.written();
        let source = lines.iter().map(|(_, text)| &**text).collect::<Vec<_>>().join("\n");
        compiler.set_contents(MAIN, Ok(source.as_str().into()));
        let mut refused = Vec::new();
        for error in compiler.diagnostics(MAIN).iter().filter(|found| found.is_error()) {
            match lines[compiler.lines(MAIN).line_of(error.span.start)].0 {
                Some(line) if !error.message.contains("could not be checked") => refused.push(line.name.clone()),
                _ => return Err(format!("{}\n{source}", error.message)),
            }
        }
        if refused.is_empty() {
            let constants = draft.texts_of(&['c', 'f']).collect::<Vec<_>>().join("\n");
            let (program, refused) = (compiler.partial_program(MAIN), drafted - draft.lines.len());
            let Draft { params, attempts, lines, .. } = draft;
            let is_kept = |attempt: &Attempt| lines.iter().any(|line| line.name == attempt.node);
            let kept: Vec<bool> = attempts.iter().map(is_kept).collect();
            let attempts = attempts.into_iter().zip(kept).collect();
            return Ok(Some(Generated { source, constants, program, params, refused, attempts }));
        }
        draft.drop_lines(refused);
    }
    Ok(None)
}
