//! A browser's actions as a model is told of them. They are fixed here, so no version of the server can add one.

use flow_ir::Param;

use crate::declared::*;

pub(super) fn actions() -> Vec<(&'static str, &'static str, Vec<Param>)> {
    let element = || param("ref", Type::String, "The element's ref, such as e12.");
    vec![
        ("navigate", "Opens a URL.", vec![param("url", Type::String, "It starts with http:// or https://.")]),
        ("click", "Clicks a link, a button, a checkbox or any other element.", vec![element()]),
        (
            "type",
            "Replaces the text in a field.",
            vec![
                element(),
                param("text", Type::String, "The new text."),
                optional_param("submit", Type::Bool, "Presses Enter afterwards."),
            ],
        ),
        (
            "select",
            "Chooses in a drop-down list.",
            vec![element(), param("options", Type::list(Type::String), "The text of each option to choose.")],
        ),
        ("hover", "Moves the mouse over an element.", vec![element()]),
        ("press", "Presses a key.", vec![param("key", Type::String, "Such as Enter, Escape or PageDown.")]),
        ("back", "Goes back one page.", Vec::new()),
        (
            "read",
            "Shows the page again, or another part of a long one.",
            vec![optional_param("part", Type::Int(Some((1, 10_000))), "From 1.")],
        ),
        (
            "wait",
            "Waits for a text to appear, or for some seconds.",
            vec![
                optional_param("text", Type::String, "The text."),
                optional_param("seconds", Type::Float(Some((0.1, 30.0))), "The longest wait."),
            ],
        ),
        (
            "switchTab",
            "Goes to another open tab.",
            vec![param("index", Type::Int(Some((0, 1000))), "Its number among the open tabs.")],
        ),
        (
            "answerDialog",
            "Answers an alert, a confirmation or a prompt.",
            vec![
                param("accept", Type::Bool, "OK if true, and Cancel if false."),
                optional_param("text", Type::String, "The answer to a prompt."),
            ],
        ),
    ]
}
