//! Contexts, records and numbers as bytes, for another process of the same job. It is no file format.
//!
//! Unlike `.cali` it keeps every bit and each value's own type. A checksum ends the bytes. The reader also
//! checks every id and length, so no input makes it panic or take more memory than its size warrants.

use crate::{AttrId, Context, NodeId, Properties, Record, RecordBuf, Records, Value, ValueType, leb128};

/// Bytes that no [`Writer`] made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the data from another process is damaged\nhelp: run the same version of calicore on every rank")]
pub struct Damaged;

/// FNV-1a. A change of any one byte changes it.
pub fn checksum(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .fold(0xcbf2_9ce4_8422_2325, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Collects bytes. [`Reader`] has a method of the same name for each of its own.
#[derive(Debug, Default)]
pub struct Writer(Vec<u8>);

impl Writer {
    /// Seven bits to a byte.
    pub fn number(&mut self, number: u64) {
        leb128::write(number, |byte| self.0.push(byte));
    }

    /// Eight bytes.
    pub fn double(&mut self, number: f64) {
        self.0.extend(number.to_le_bytes());
    }

    /// Their length, and then the bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend(bytes);
    }

    /// Their number, and then what `each` writes.
    pub fn list<I: ExactSizeIterator>(&mut self, items: I, mut each: impl FnMut(&mut Self, I::Item)) {
        self.number(items.len() as u64);
        items.for_each(|item| each(self, item));
    }

    /// Its type, and then its contents.
    pub fn value(&mut self, value: &Value) {
        self.value_type(value.value_type());
        match *value {
            Value::Int(number) => self.number(number as u64),
            Value::UInt(number) | Value::Addr(number) => self.number(number),
            Value::Double(number) => self.double(number),
            Value::Str(ref text) => self.bytes(text.as_bytes()),
            Value::Bool(flag) => self.number(flag.into()),
        }
    }

    fn value_type(&mut self, value_type: ValueType) {
        self.number(ValueType::ALL.iter().take_while(|&&known| known != value_type).count() as u64);
    }

    /// Values with their attributes.
    pub fn values(&mut self, values: &[(AttrId, Value)]) {
        self.list(values.iter(), |out, (attr, value)| {
            out.number(attr.index() as u64);
            out.value(value);
        });
    }

    /// A node, or none.
    pub fn node(&mut self, node: Option<NodeId>) {
        self.number(node.map_or(0, |id| id.index() as u64 + 1));
    }

    fn record(&mut self, record: Record<'_>) {
        self.list(record.refs.iter(), |out, &id| out.node(Some(id)));
        self.values(record.values);
    }

    /// Records, whose context comes first.
    pub fn records(&mut self, records: &Records) {
        self.list(records.iter(), |out, record| {
            out.record(record);
            out.number(record.leading as u64);
        });
    }

    /// Attributes, nodes and globals, under the same ids.
    pub fn context(&mut self, context: &Context) {
        self.list(context.attributes(), |out, (_, attribute)| out.bytes(attribute.name.as_bytes()));
        for (_, attribute) in context.attributes() {
            self.value_type(attribute.value_type);
            self.number(attribute.properties.bits().into());
            self.values(&attribute.metadata);
            self.number(attribute.position);
            self.list(attribute.file_id.into_iter(), Self::number);
            self.number(attribute.provisional.into());
        }
        self.number(context.node_count() as u64);
        for node in (0..).map_while(|index| context.node_at(index)).map(|id| context.node(id)) {
            self.node(node.parent);
            self.number(node.attr.index() as u64);
            self.value(&node.value);
        }
        self.record(context.globals());
        self.number(context.record_count);
    }

    /// The bytes, with their checksum.
    pub fn finish(mut self) -> Vec<u8> {
        self.0.extend(checksum(&self.0).to_le_bytes());
        self.0
    }
}

/// The bytes that are left.
#[derive(Debug)]
pub struct Reader<'a>(&'a [u8]);

#[allow(missing_docs, reason = "each reads what the writer's method of its name wrote")]
impl<'a> Reader<'a> {
    /// Checks the checksum, and that `read` takes all the bytes.
    pub fn read<T>(
        bytes: &'a [u8],
        read: impl FnOnce(&mut Self) -> Result<T, Damaged>,
    ) -> Result<T, Damaged> {
        let whole = bytes.split_last_chunk().filter(|(body, sum)| checksum(body).to_le_bytes() == **sum);
        let mut reader = Self(whole.ok_or(Damaged)?.0);
        read(&mut reader).and_then(|value| reader.0.is_empty().then_some(value).ok_or(Damaged))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Damaged> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Damaged)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn number(&mut self) -> Result<u64, Damaged> {
        leb128::read(|| self.array().map(|[byte]| byte))?.ok_or(Damaged)
    }

    /// A number under `limit`.
    pub fn index(&mut self, limit: usize) -> Result<usize, Damaged> {
        usize::try_from(self.number()?).ok().filter(|&index| index < limit).ok_or(Damaged)
    }

    pub fn double(&mut self) -> Result<f64, Damaged> {
        self.array().map(f64::from_le_bytes)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Damaged> {
        let length = self.index(usize::MAX)?;
        self.0.split_off(..length).ok_or(Damaged)
    }

    /// Bytes that are UTF-8.
    pub fn text(&mut self) -> Result<&'a str, Damaged> {
        str::from_utf8(self.bytes()?).or(Err(Damaged))
    }

    pub fn list<T>(
        &mut self,
        mut each: impl FnMut(&mut Self) -> Result<T, Damaged>,
    ) -> Result<Vec<T>, Damaged> {
        (0..self.index(self.0.len())?).map(|_| each(self)).collect()
    }

    pub fn value(&mut self) -> Result<Value, Damaged> {
        Ok(match self.value_type()? {
            ValueType::Int => Value::Int(self.number()? as i64),
            ValueType::UInt => Value::UInt(self.number()?),
            ValueType::Addr => Value::Addr(self.number()?),
            ValueType::Double => Value::Double(self.double()?),
            ValueType::Str => self.text()?.into(),
            ValueType::Bool => Value::Bool(self.index(2)? == 1),
            ValueType::Usr | ValueType::Type | ValueType::Ptr => return Err(Damaged),
        })
    }

    fn value_type(&mut self) -> Result<ValueType, Damaged> {
        Ok(ValueType::ALL[self.index(ValueType::ALL.len())?])
    }

    fn attr(&mut self, context: &Context) -> Result<AttrId, Damaged> {
        Ok(AttrId(self.index(context.attributes().len())? as u32))
    }

    pub fn values(&mut self, context: &Context) -> Result<Vec<(AttrId, Value)>, Damaged> {
        self.list(|input| Ok((input.attr(context)?, input.value()?)))
    }

    pub fn node(&mut self, context: &Context) -> Result<Option<NodeId>, Damaged> {
        Ok(self.index(context.node_count() + 1)?.checked_sub(1).and_then(|index| context.node_at(index)))
    }

    fn record(&mut self, context: &Context) -> Result<RecordBuf, Damaged> {
        let refs = self.list(|input| input.node(context)?.ok_or(Damaged))?;
        Ok(RecordBuf { refs, values: self.values(context)? })
    }

    pub fn records(&mut self, context: &Context) -> Result<Records, Damaged> {
        let mut records = Records::default();
        self.list(|input| {
            let record = input.record(context)?;
            records.push(Record { leading: input.index(record.values.len() + 1)?, ..record.as_record() });
            Ok(())
        })?;
        Ok(records)
    }

    pub fn context(&mut self) -> Result<Context, Damaged> {
        let mut context = Context::new();
        let ids =
            self.list(|input| Ok(context.attribute(input.text()?, ValueType::Str, Properties::DEFAULT)))?;
        if !ids.iter().copied().eq(context.attributes().map(|(id, _)| id)) {
            return Err(Damaged);
        }
        for id in ids {
            let (value_type, bits, metadata) = (self.value_type()?, self.number()?, self.values(&context)?);
            let attribute = context.attr_mut(id);
            (attribute.value_type, attribute.metadata) = (value_type, metadata);
            attribute.properties = Properties::from_bits_retain(bits as u32);
            attribute.position = self.number()?;
            attribute.file_id = self.list(Self::number)?.pop();
            attribute.provisional = self.index(2)? == 1;
        }
        let nodes = self.list(|input| {
            let (parent, attr) = (input.node(&context)?, input.attr(&context)?);
            context.child(parent, attr, input.value()?);
            Ok(())
        })?;
        let globals = self.record(&context)?;
        context.add_globals(globals.as_record());
        context.record_count = self.number()?;
        (nodes.len() == context.node_count()).then_some(context).ok_or(Damaged)
    }
}
