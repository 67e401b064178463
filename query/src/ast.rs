//! A parsed query, as plain data.

use std::collections::BTreeMap;

/// A CalQL query. The default passes every record through and writes `.cali`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// `LET`, applied in order.
    pub lets: Vec<Let>,
    /// `WHERE`: all must hold.
    pub conditions: Vec<Condition>,
    /// The columns.
    pub select: Select,
    /// From `SELECT` and `AGGREGATE`. Without any, records are not grouped.
    pub aggregations: Vec<Aggregation>,
    /// `GROUP BY`. Without it, records are grouped by everything in the context tree.
    pub group_by: Option<GroupBy>,
    /// `ORDER BY`. As in Caliper, the last key decides first.
    pub order_by: Vec<SortKey>,
    /// `AS`, by attribute name.
    pub aliases: BTreeMap<String, String>,
    /// `UNIT`, by attribute name.
    pub units: BTreeMap<String, String>,
    /// `OPTIONAL`: the results that are left out if no row has them.
    pub optional: Vec<String>,
    /// `FORMAT`.
    pub format: Format,
}

/// What `SELECT` asks for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Select {
    /// There is no `SELECT`.
    #[default]
    Default,
    /// `*`.
    All,
    /// These, in order.
    List(Vec<Field>),
}

/// An attribute, or the region path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// All nested attributes, as one path.
    Path,
    /// The attribute of this name.
    Attribute(String),
}

impl Field {
    /// What `name` stands for in a list of attributes.
    pub fn named(name: &str) -> Self {
        match name {
            "path" | "prop:nested" => Self::Path,
            _ => Self::Attribute(name.into()),
        }
    }

    /// The inverse of [`named`](Self::named).
    pub fn name(&self) -> &str {
        match self {
            Self::Path => "path",
            Self::Attribute(name) => name,
        }
    }
}

/// The key of an aggregation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupBy {
    /// With none, all records form one group.
    pub keys: Vec<Field>,
    /// `leaf(path)`: only the innermost region counts, whoever called it.
    pub merge_callers: bool,
}

/// One key of `ORDER BY`.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// An attribute's name or alias.
    pub name: String,
    /// `DESC`.
    pub descending: bool,
}

/// One term of `WHERE`, or the `IF` of a `LET`.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// The attribute that is tested.
    pub attribute: String,
    /// The comparison and its operand. Without one, any value matches.
    pub comparison: Option<(Comparison, String)>,
    /// The record passes if none of its values matches, instead of if one does.
    pub negated: bool,
}

/// How a value must relate to an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// `target = operator(operands, factor) IF condition`.
#[derive(Clone, Debug, PartialEq)]
pub struct Let {
    /// The attribute that gets the result.
    pub target: String,
    /// What is computed.
    pub operator: LetOperator,
    /// Attribute names.
    pub operands: Vec<String>,
    /// The numeric argument, or 1.
    pub factor: f64,
    /// Only records that pass get the result.
    pub condition: Option<Condition>,
}

/// The operators of `LET`. [`signature::LET`](crate::signature::LET) describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub enum LetOperator {
    Ratio,
    Scale,
    Truncate,
    First,
    Sum,
    Leaf,
}

/// One call of an aggregation function.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregation {
    /// What is computed.
    pub function: Function,
    /// Whether a region also takes the records of the regions beneath it.
    pub inclusive: bool,
    /// Attribute names; for `scale_count`, the factor as it was written.
    pub operands: Vec<String>,
    /// The numeric argument, or 1.
    pub factor: f64,
}

/// The aggregation functions. [`signature::AGGREGATE`](crate::signature::AGGREGATE) describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub enum Function {
    Count,
    ScaleCount,
    Sum,
    Scale,
    Ratio,
    PercentTotal,
    Min,
    Max,
    Avg,
    Any,
    Variance,
    Tally,
    MaxAt,
}

impl Aggregation {
    /// The attribute that holds the result.
    pub fn result_name(&self) -> String {
        let prefix = match (self.function, self.inclusive) {
            (Function::Count, _) => return "count".into(),
            (Function::ScaleCount, _) => return "scount".into(),
            (Function::Sum, false) => "sum",
            (Function::Sum, true) => "inclusive",
            (Function::Scale, false) => "scale",
            (Function::Scale, true) => "iscale",
            (Function::Ratio, false) => "ratio",
            (Function::Ratio, true) => "iratio",
            (Function::PercentTotal, false) => "percent_total",
            (Function::PercentTotal, true) => "ipercent_total",
            (Function::Min, false) => "min",
            (Function::Min, true) => "imin",
            (Function::Max, false) => "max",
            (Function::Max, true) => "imax",
            (Function::Avg, _) => "avg",
            (Function::Any, _) => "any",
            (Function::Variance, _) => "variance",
            (Function::Tally, _) => "tally",
            (Function::MaxAt, _) => "max_at",
        };
        format!("{prefix}#{}", self.operands.join("/"))
    }
}

/// A formatter and its arguments. [`signature::FORMATS`](crate::signature::FORMATS) describes them.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub enum Format {
    #[default]
    Cali,
    Csv {
        raw: bool,
    },
    Expand,
    Flat(Flat),
    Json(Json),
    JsonSplit,
    Table(Table),
    Template {
        template: String,
        title: Option<String>,
    },
    Tree(Tree),
}

/// The arguments of `table`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub struct Table {
    /// `Some(0)` is no limit.
    pub column_width: Option<usize>,
    pub print_globals: bool,
}

/// The arguments of `tree`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub struct Tree {
    pub path_attributes: Vec<Field>,
    /// `Some(0)` is no limit.
    pub column_width: Option<usize>,
    pub print_globals: bool,
    pub frames: Option<String>,
    pub trim: Vec<String>,
    pub subtotals: bool,
    pub sort: Option<String>,
    /// 0 is no limit.
    pub depth: usize,
    pub fold_percent: f64,
    pub keep: Vec<String>,
    pub fold_hint: Option<String>,
    pub no_path: Option<String>,
    pub decimals: Vec<(String, usize)>,
    pub merge_callers: bool,
}

/// The arguments of `flat`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub struct Flat {
    pub name: Option<String>,
    pub frames: Option<String>,
    pub metric: Option<String>,
    pub detail: Option<String>,
    pub detail_basename: bool,
    /// 0 is no limit.
    pub limit: usize,
    pub title: Option<String>,
    pub detail_title: Option<String>,
    /// `Some(0)` is no limit.
    pub column_width: Option<usize>,
}

/// The arguments of `json`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "described in the table of signatures")]
pub struct Json {
    pub layout: JsonLayout,
    pub pretty: bool,
    pub quote_all: bool,
    pub separate_nested: bool,
}

/// What `json` puts around the records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JsonLayout {
    /// An array.
    #[default]
    Records,
    /// An object that also has the globals and attributes.
    Object,
    /// Nothing.
    Split,
}

impl Tree {
    /// Whether it has our layout for reports rather than Caliper's.
    pub(crate) fn is_report(&self) -> bool {
        self.subtotals || self.frames.is_some()
    }
}

impl Query {
    /// Whether output appears while records are still read.
    pub fn streams(&self) -> bool {
        self.aggregations.is_empty() && self.writes_as_it_goes()
    }

    /// Whether the formatter writes each record that reaches it at once.
    pub(crate) fn writes_as_it_goes(&self) -> bool {
        self.order_by.is_empty()
            && matches!(
                self.format,
                Format::Cali | Format::Expand | Format::Json(_) | Format::Template { .. }
            )
    }

    /// Whether a region gets one row, whoever called it.
    pub(crate) fn merges_callers(&self) -> bool {
        self.group_by.as_ref().is_some_and(|group_by| group_by.merge_callers)
            || matches!(&self.format, Format::Tree(tree) if tree.merge_callers)
    }

    /// Whether `region` is outermost, and called what the tree calls the records outside all regions. It joins them.
    pub(crate) fn names_no_path(&self, region: &calicore_profile::Node) -> bool {
        let Format::Tree(Tree { no_path: Some(label), .. }) = &self.format else { return false };
        region.parent.is_none() && region.value.as_str() == Some(label)
    }
}
