//! Conditions, bound to a context.

use std::cmp::Ordering;

use calicore_profile::{AttrId, Context, Properties, Record, Value};

use crate::ast::{Comparison, Condition};

/// What a condition looks at.
#[derive(Clone, Copy, Debug)]
enum Subject {
    Attribute(AttrId),
    /// Any region on the path.
    Path,
    /// No file has defined the attribute so far.
    Missing,
}

/// An operand, in each form that a value may need to be compared with it.
#[derive(Debug)]
struct Operand {
    text: String,
    number: Option<Value>,
    address: Option<u64>,
    boolean: Option<bool>,
}

impl Operand {
    fn new(text: &str) -> Self {
        let integer = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt));
        Self {
            text: text.into(),
            number: integer.ok().or_else(|| text.parse().map(Value::Double).ok()),
            address: u64::from_str_radix(text.trim_start_matches("0x"), 16).ok(),
            boolean: match text.to_ascii_lowercase().as_str() {
                "true" | "t" | "1" => Some(true),
                "false" | "f" | "0" => Some(false),
                _ => None,
            },
        }
    }

    /// How `value` relates to the operand, if the operand can be read as its type.
    #[inline]
    fn order(&self, value: &Value) -> Option<Ordering> {
        match value {
            Value::Str(text) => Some((**text).cmp(&self.text)),
            Value::Addr(address) => Some(address.cmp(&self.address?)),
            Value::Bool(boolean) => Some(boolean.cmp(&self.boolean?)),
            Value::Double(x) if x.is_nan() => None,
            number => Some(number.compare(self.number.as_ref()?)),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Filter {
    subject: Subject,
    comparison: Option<(Comparison, Operand)>,
    negated: bool,
}

impl Filter {
    pub fn bind(condition: &Condition, context: &Context) -> Self {
        let subject = match context.find_attribute(&condition.attribute) {
            Some(attr) => Subject::Attribute(attr),
            None if condition.attribute == "path" => Subject::Path,
            None => Subject::Missing,
        };
        let comparison =
            condition.comparison.as_ref().map(|(comparison, text)| (*comparison, Operand::new(text)));
        Self { subject, comparison, negated: condition.negated }
    }

    #[inline]
    pub fn passes(&self, context: &Context, record: Record<'_>) -> bool {
        let found = match self.subject {
            Subject::Attribute(subject) => record
                .narrowed_to(context, subject)
                .pairs(context)
                .any(|(attr, value)| attr == subject && self.matches(value)),
            Subject::Path => record
                .pairs(context)
                .any(|(attr, value)| context.attr(attr).is(Properties::NESTED) && self.matches(value)),
            Subject::Missing => false,
        };
        found != self.negated
    }

    #[inline]
    fn matches(&self, value: &Value) -> bool {
        let Some((comparison, operand)) = &self.comparison else { return true };
        operand.order(value).is_some_and(|order| match comparison {
            Comparison::Equal => order.is_eq(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        })
    }
}
