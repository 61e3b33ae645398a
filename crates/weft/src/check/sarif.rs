//! The report as SARIF 2.1.0, which code-scanning services and editors read.

use std::path::Path;

use serde_json::{Value, json};
use weftcl_check::{Finding, Frame, Kind, Label};

fn level(kind: Kind) -> &'static str {
    if kind.is_hint() { "note" } else { "error" }
}

/// In a message, brackets could make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

/// Relative to the working directory if it can be, since services match paths in the repository.
fn uri(file: &str) -> String {
    let (file, here) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    let path = file.strip_prefix(here).unwrap_or(file);
    let byte = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let scheme = if path.is_absolute() { "file://" } else { "" };
    scheme.to_owned() + &String::from_iter(path.as_os_str().as_encoded_bytes().iter().map(byte))
}

fn physical(frame: &Frame) -> Option<Value> {
    let Frame { file, line, column, module, address, source, .. } = frame;
    if *line == 0 || file.is_empty() {
        let place = json!({"artifactLocation": {"uri": uri(module)}, "address": {"relativeAddress": address}});
        return (!module.is_empty()).then_some(place);
    }
    let mut place = json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line}});
    if let Some(before) = column.checked_sub(1).map(|bytes| bytes as usize) {
        let before = source.get(..before).map_or(before, |text| text.chars().count());
        place["region"]["startColumn"] = (before + 1).into();
    }
    if !source.is_empty() {
        place["contextRegion"] = json!({"startLine": line, "snippet": {"text": source}});
    }
    Some(place)
}

fn location((id, label): (usize, &Label)) -> Value {
    let mut location = json!({"id": id, "message": message(&label.message)});
    let frame = label.stack.first();
    if let Some(place) = frame.and_then(physical) {
        location["physicalLocation"] = place;
    }
    if let Some(frame) = frame.filter(|frame| !frame.function.is_empty()) {
        location["logicalLocations"] = json!([{"name": frame.function, "kind": "function"}]);
    }
    location
}

fn result(finding: &Finding) -> Value {
    let Finding { kind, labels, notes, help, count, .. } = finding;
    let first = labels.first().map(|label| &label.message);
    let sentences = [&finding.message].into_iter().chain(first).chain(notes).chain([help]);
    let text = Vec::from_iter(sentences.filter(|it| !it.is_empty()).map(String::as_str)).join("\n");
    let mut locations = labels.iter().enumerate().map(location);
    json!({
        "ruleId": kind.name(), "level": level(*kind), "message": message(&text),
        "locations": Value::from_iter(locations.next()),
        "relatedLocations": Value::from_iter(locations), "occurrenceCount": count,
    })
}

pub fn render(findings: &[Finding]) -> Value {
    let rule = |&kind: &Kind| {
        json!({
            "id": kind.name(), "shortDescription": {"text": kind.summary()},
            "defaultConfiguration": {"level": level(kind)},
        })
    };
    let rules = Value::from_iter(Kind::ALL.iter().map(rule));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "weft check", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(findings.iter().map(result)),
        }],
    })
}
