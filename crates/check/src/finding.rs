//! A finding, and its form in JSON, which is the same in the journal and in the report.

use serde_json::{Value, json};

use crate::Kind;

/// One fault or hint. Its text may hold anything of the program's: each output escapes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// What happened, as a sentence with no capital and no full stop.
    pub message: String,
    /// The places that had a part in it. The first is where it happened.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    /// How to fix it.
    pub help: String,
    /// How many times it happened.
    pub count: u64,
    /// The processes that it happened in, which the journal fills in.
    pub processes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub message: String,
    /// The place, and then its callers. It may be empty.
    pub stack: Vec<Frame>,
}

/// A place in a kernel or in the host program. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub file: String,
    pub line: u32,
    /// In bytes, from 1.
    pub column: u32,
    pub function: String,
    /// The executable or shared library, and the address in it.
    pub module: String,
    pub address: u64,
    /// The text of the line.
    pub source: String,
    /// The text of the line before, where a comment may allow the finding.
    pub source_above: String,
}

impl Frame {
    /// Takes the lines that it needs from the text of its whole file.
    pub fn quote(&mut self, text: &str) {
        let line = |number: u32| Some(text.lines().nth(number.checked_sub(1)? as usize)?.into());
        self.source = line(self.line).unwrap_or_default();
        self.source_above = line(self.line.saturating_sub(1)).unwrap_or_default();
    }

    fn to_json(&self) -> Value {
        let Self { file, line, column, function, module, address, source, source_above } = self;
        let mut fields = json!({
            "file": file, "line": line, "column": column, "function": function, "module": module,
            "address": address, "source": source, "source_above": source_above,
        });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| value != "" && value != 0);
        }
        fields
    }

    fn from_json(value: &Value) -> Self {
        let number = |name| value[name].as_u64().unwrap_or(0);
        Self {
            file: text(&value["file"]),
            line: number("line") as u32,
            column: number("column") as u32,
            function: text(&value["function"]),
            module: text(&value["module"]),
            address: number("address"),
            source: text(&value["source"]),
            source_above: text(&value["source_above"]),
        }
    }
}

impl Finding {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let (labels, notes, help, processes) = Default::default();
        Self { kind, message: message.into(), labels, notes, help, count: 1, processes }
    }

    pub fn label(mut self, stack: impl Into<Vec<Frame>>, message: impl Into<String>) -> Self {
        self.labels.push(Label { message: message.into(), stack: stack.into() });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: help.into(), ..self }
    }

    pub fn to_json(&self) -> Value {
        let label = |Label { message, stack }: &Label| json!({"message": message, "stack": Value::from_iter(stack.iter().map(Frame::to_json))});
        json!({
            "kind": self.kind.name(), "message": self.message, "notes": self.notes,
            "labels": Value::from_iter(self.labels.iter().map(label)), "help": self.help,
            "count": self.count, "processes": self.processes,
        })
    }

    pub fn from_json(value: &Value) -> Option<Self> {
        let label = |value: &Value| Label {
            message: text(&value["message"]),
            stack: list(&value["stack"], Frame::from_json),
        };
        Some(Self {
            kind: Kind::named(value["kind"].as_str()?)?,
            message: text(&value["message"]),
            labels: list(&value["labels"], label),
            notes: list(&value["notes"], text),
            help: text(&value["help"]),
            count: value["count"].as_u64()?,
            processes: list(&value["processes"], text),
        })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn list<T>(value: &Value, item: impl Fn(&Value) -> T) -> Vec<T> {
    value.as_array().into_iter().flatten().map(item).collect()
}
