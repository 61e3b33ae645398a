//! Shows figures as a Markdown table and as an SVG chart. Less is better in every row.

/// A figure for each platform, or nothing where it failed.
pub struct Row {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

impl Row {
    /// The first platform's figure over each other's, and then, among several, over the best.
    fn ratios(&self) -> Vec<Option<f64>> {
        let mut others = self.values[1..].to_vec();
        if others.len() > 1 {
            others.push(others.iter().try_fold(f64::MAX, |best, other| Some(best.min((*other)?))));
        }
        others.into_iter().map(|other| Some(self.values[0]? / other?)).collect()
    }
}

pub struct Table<'a> {
    pub title: &'a str,
    pub platforms: &'a [String],
    pub rows: Vec<Row>,
}

/// Three significant digits.
fn figure(value: Option<f64>) -> String {
    let digits = |value: f64| (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    value.map_or("FAIL".into(), |value| format!("{value:.*}", digits(value)))
}

impl Table<'_> {
    fn line(&self, name: &str, cells: impl IntoIterator<Item = String>) -> String {
        let width = self.platforms.iter().map(String::len).max().unwrap_or(0).max(4) + 5;
        let cells = cells.into_iter().map(|cell| format!(" {cell:>width$} |"));
        format!("| {name:<33} |{}", String::from_iter(cells))
    }

    pub fn heading(&self) -> String {
        let best = (self.platforms.len() > 2).then_some("best");
        let others = self.platforms[1..].iter().map(String::as_str).chain(best);
        let names = self.platforms.iter().cloned().chain(others.map(|name| format!("over {name}")));
        let names = Vec::from_iter(names);
        let rule = self.line("---", names.iter().map(|_| "---:".into()));
        format!("\n{}\n{rule}", self.line(self.title, names))
    }

    pub fn row(&self, row: &Row) -> String {
        self.line(&row.name, row.values.iter().copied().chain(row.ratios()).map(figure))
    }

    /// The geometric means of the figures and of the ratios. A failure voids those it is part of.
    pub fn means(&self) -> String {
        let rows =
            Vec::from_iter(self.rows.iter().map(|row| [row.values.clone(), row.ratios()].concat()));
        let mean = |column: usize| {
            let logarithms: Option<f64> = rows.iter().map(|row| row[column].map(f64::ln)).sum();
            figure(logarithms.map(|sum| (sum / rows.len() as f64).exp()))
        };
        self.line("geometric mean", (0..rows[0].len()).map(mean))
    }
}

/// Bars for each row of the tables, scaled so that the longest of a row fills the width.
pub fn chart(tables: &[Table<'_>]) -> String {
    const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#999999", "#009e73", "#cc79a7"];
    const LEFT: usize = 230;
    const BAR: usize = 11;
    let text = |x: usize, y: usize, style: &str, text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;");
        format!("<text x='{x}' y='{y}' {style}>{text}</text>\n")
    };
    let bar = |x: usize, y: usize, width: usize, platform: usize| {
        let colour = COLOURS[platform % COLOURS.len()];
        format!("<rect x='{x}' y='{y}' width='{width}' height='{}' fill='{colour}'/>\n", BAR - 1)
    };
    let (mut body, mut y) = (String::new(), 10);
    for table in tables {
        y += 20;
        body += &text(10, y, "font-weight='bold'", &format!("{} (shorter is better)", table.title));
        for (platform, name) in table.platforms.iter().enumerate() {
            let x = LEFT + 40 + 100 * platform;
            body += &(bar(x, y - 9, 10, platform) + &text(x + 14, y, "", name));
        }
        y += 12;
        for Row { name, values } in &table.rows {
            body += &text(LEFT - 8, y + values.len() * BAR / 2 + 4, "text-anchor='end'", name);
            let longest = values.iter().flatten().copied().fold(0.0, f64::max);
            for (platform, value) in values.iter().enumerate() {
                let width = value.map_or(0, |value| (470.0 * value / longest).ceil() as usize);
                body += &bar(LEFT, y, width, platform);
                body += &text(LEFT + width + 4, y + 9, "font-size='10'", &figure(*value));
                y += BAR;
            }
            y += 7;
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{y}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}
