//! `LET`: values computed from a record's other values.

use calicore_profile::{AttrId, Context, Properties, Record, Value, ValueType};

use crate::ast::{Let, LetOperator};
use crate::filter::Filter;
use crate::sum::Sum;

/// One `LET`, bound to a context.
#[derive(Debug)]
pub(crate) struct Derivation {
    pub target: AttrId,
    operator: LetOperator,
    /// `None` for an attribute that no file has defined so far.
    operands: Vec<Option<AttrId>>,
    factor: f64,
    condition: Option<Filter>,
}

impl Derivation {
    pub fn bind(definition: &Let, context: &mut Context) -> Self {
        let Let { operator, factor, .. } = *definition;
        let first = definition.operands.iter().find_map(|name| context.find_attribute(name));
        let value_type = match (operator, first.map(|attr| context.attr(attr).value_type)) {
            (LetOperator::First | LetOperator::Leaf, of_operand) => of_operand.unwrap_or(ValueType::Str),
            (
                LetOperator::Truncate | LetOperator::Sum,
                Some(integer @ (ValueType::Int | ValueType::UInt)),
            ) => integer,
            _ => ValueType::Double,
        };
        let properties = Properties::AS_VALUE | Properties::SKIP_EVENTS;
        let target = context.reserve_attribute(&definition.target, value_type, properties);
        let operands: Vec<_> = match &definition.operands[..] {
            [path] if operator == LetOperator::Leaf && path == "path" && first.is_none() => Vec::new(),
            names => names.iter().map(|name| context.find_attribute(name)).collect(),
        };
        if operator == LetOperator::Leaf && (operands.is_empty() || first.is_some()) {
            // Caliper makes this attribute before it has a value, which shows in the order of a tree's columns.
            context.used_at(target, first.map_or(0, |operand| context.attr(operand).position));
        }
        let condition = definition.condition.as_ref().map(|condition| Filter::bind(condition, context));
        Self { target, operator, operands, factor, condition }
    }

    /// The new value, unless the condition fails or an operand is missing.
    #[inline]
    pub fn evaluate(&self, context: &Context, record: Record<'_>) -> Option<Value> {
        if self.condition.as_ref().is_some_and(|condition| !condition.passes(context, record)) {
            return None;
        }
        let operand = |index: usize| record.get(context, (*self.operands.get(index)?)?);
        let mut present = (0..self.operands.len()).filter_map(operand);
        match self.operator {
            LetOperator::Ratio => {
                let denominator = operand(1)?.as_f64().filter(|denominator| denominator.abs() > 0.0)?;
                Some((self.factor * (operand(0)?.as_f64()? / denominator)).into())
            }
            LetOperator::Scale => Some((self.factor * operand(0)?.as_f64()?).into()),
            LetOperator::Truncate => truncate(operand(0)?, self.factor),
            LetOperator::Leaf if self.operands.is_empty() => {
                let mut pairs = record.pairs(context);
                pairs
                    .find(|(attr, _)| context.attr(*attr).is(Properties::NESTED))
                    .map(|(_, value)| value.clone())
            }
            LetOperator::First | LetOperator::Leaf => present.next().cloned(),
            LetOperator::Sum => {
                let mut sum = Sum::default();
                present.for_each(|value| sum.add(value));
                sum.value()
            }
        }
    }
}

/// Rounds toward zero to a multiple of `step`. Integers stay integers, and exact if the step is one.
fn truncate(value: &Value, step: f64) -> Option<Value> {
    let x = value.as_f64()?;
    let rounded = x - x % step;
    let whole = match value.as_integer() {
        Some(n) if step.fract() == 0.0 => n - n.checked_rem(step as i128)?,
        _ => rounded as i128,
    };
    Some(match value {
        Value::Int(_) => Value::Int(whole as i64),
        Value::UInt(_) => Value::UInt(whole as u64),
        _ => Value::Double(rounded),
    })
}
