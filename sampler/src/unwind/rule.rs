//! Reads the unwind rule for an address with gimli, in fixed storage.

use calicore_symbolize::Binary;
use gimli::{
    BaseAddresses, CfaRule, CommonInformationEntry, EhFrame, EhFrameHdr, EndianSlice, Evaluation,
    EvaluationResult, EvaluationStorage, Location, NativeEndian, Piece, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow, Value,
};

use super::{Ending, Memory};
use crate::arch::{IP, RESTORED, Registers, SP, is_plt_jump};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// Room for a row with every integer and vector register, and for remembered rows.
pub struct Fixed;

impl UnwindContextStorage<usize> for Fixed {
    type Rules = [(Register, RegisterRule<usize>); 34];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl<'a> EvaluationStorage<Bytes<'a>> for Fixed {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 1];
    type Result = [Piece<Bytes<'a>>; 1];
}

pub type Context = UnwindContext<usize, Fixed>;

/// How to get from a frame to its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// There is no caller.
    Root,
    /// The tables do not say.
    Missing,
    /// The caller's stack pointer (the CFA) is the register `base` plus `offset`. Each of
    /// [`RESTORED`] lies `saved` words below it, or is unchanged where that is 0.
    Simple { base: u8, offset: i32, saved: [u8; RESTORED.len()] },
    /// A realigned frame, a PLT entry or a signal frame: see [`evaluate`].
    Complex,
}

impl Rule {
    pub fn find(binary: &Binary, file_offset: u64, context: &mut Context) -> Self {
        let Some(entry) = Entry::find(binary, file_offset, context) else {
            let in_plt = binary.bytes().get(file_offset as usize..).is_some_and(is_plt_jump);
            let saved = RESTORED.map(|register| u8::from(register == IP));
            return if in_plt { Self::Simple { base: SP as u8, offset: 8, saved } } else { Self::Missing };
        };
        match entry.row.register(Register(IP as u16)) {
            Some(RegisterRule::Undefined) => Self::Root,
            None | Some(RegisterRule::SameValue) => Self::Missing,
            Some(_) => Self::simple(&entry).unwrap_or(Self::Complex),
        }
    }

    fn simple(entry: &Entry<'_, '_>) -> Option<Self> {
        let &CfaRule::RegisterAndOffset { register: Register(base), offset } = entry.row.cfa() else {
            return None;
        };
        let mut saved = [0; RESTORED.len()];
        for (Register(register), rule) in
            entry.row.registers().filter(|(register, _)| register.0 <= IP as u16)
        {
            match *rule {
                RegisterRule::SameValue | RegisterRule::Undefined => {}
                RegisterRule::Offset(bytes) if bytes < 0 && bytes % 8 == 0 => {
                    let index = RESTORED.iter().position(|&restored| restored == usize::from(*register))?;
                    saved[index] = u8::try_from(bytes / -8).ok()?;
                }
                _ => return None,
            }
        }
        let plain = usize::from(base) < IP && !entry.common.is_signal_trampoline();
        plain.then_some(Self::Simple { base: base as u8, offset: offset.try_into().ok()?, saved })
    }
}

/// Applies any rule, expressions included. True if the frame was a signal frame.
pub fn evaluate(
    binary: &Binary,
    file_offset: u64,
    context: &mut Context,
    registers: &mut Registers,
    interrupted: bool,
    memory: &mut impl Memory,
) -> Result<bool, Ending> {
    let entry = Entry::find(binary, file_offset, context).ok_or(Ending::Untabled)?;
    let (callee, is_signal_frame) = (*registers, entry.common.is_signal_trampoline());
    let cfa = match *entry.row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            value_of(register, &callee)?.wrapping_add_signed(offset)
        }
        CfaRule::Expression(expression) => entry.compute(expression, None, &callee, memory)?,
    };
    registers[SP] = cfa;
    for (Register(register), rule) in entry.row.registers().filter(|(register, _)| register.0 <= IP as u16) {
        let (value, is_address) = match *rule {
            RegisterRule::Offset(bytes) => (cfa.wrapping_add_signed(bytes), true),
            RegisterRule::ValOffset(bytes) => (cfa.wrapping_add_signed(bytes), false),
            RegisterRule::Expression(code) => (entry.compute(code, Some(cfa), &callee, memory)?, true),
            RegisterRule::ValExpression(code) => (entry.compute(code, Some(cfa), &callee, memory)?, false),
            RegisterRule::Register(other) => (value_of(other, &callee)?, false),
            RegisterRule::Constant(value) => (value, false),
            _ => continue,
        };
        let register = usize::from(*register);
        // In an epilogue, the rule for a register that is restored already points outside the frame.
        let restored =
            interrupted && !is_signal_frame && register != IP && !(callee[SP]..cfa).contains(&value);
        if !is_address {
            registers[register] = value;
        } else if !restored {
            registers[register] = memory.word(value).ok_or(Ending::TooDeep)?;
        }
    }
    Ok(is_signal_frame)
}

fn value_of(register: Register, registers: &Registers) -> Result<u64, Ending> {
    registers.get(usize::from(register.0)).copied().ok_or(Ending::Untabled)
}

/// The table row for one address.
struct Entry<'binary, 'context> {
    section: EhFrame<Bytes<'binary>>,
    common: CommonInformationEntry<Bytes<'binary>>,
    row: &'context UnwindTableRow<usize, Fixed>,
}

impl<'binary, 'context> Entry<'binary, 'context> {
    fn find(binary: &'binary Binary, file_offset: u64, context: &'context mut Context) -> Option<Self> {
        let (address, sections) = (binary.address_of(file_offset)?, binary.unwind_sections());
        let frames = sections.eh_frame?;
        let section = EhFrame::new(frames.bytes, NativeEndian);
        let mut bases = BaseAddresses::default().set_eh_frame(frames.address);
        let index = sections.eh_frame_hdr.and_then(|index| {
            bases = bases.clone().set_eh_frame_hdr(index.address);
            EhFrameHdr::new(index.bytes, NativeEndian).parse(&bases, 8).ok()
        });
        let description = match index.as_ref().and_then(|index| index.table()) {
            Some(table) => table.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset),
            None => section.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        let description = description.ok()?;
        let row = description.unwind_info_for_address(&section, &bases, context, address).ok()?;
        Some(Self { section, common: description.cie().clone(), row })
    }

    fn compute(
        &self,
        expression: UnwindExpression<usize>,
        cfa: Option<u64>,
        registers: &Registers,
        memory: &mut impl Memory,
    ) -> Result<u64, Ending> {
        let code = expression.get(&self.section).map_err(|_| Ending::Untabled)?;
        let mut evaluation = Evaluation::<_, Fixed>::new_in(code.0, self.common.encoding());
        evaluation.set_max_iterations(256);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    evaluation.resume_with_register(Value::Generic(value_of(register, registers)?))
                }
                Ok(EvaluationResult::RequiresMemory { address, size: 8, .. }) => evaluation
                    .resume_with_memory(Value::Generic(memory.word(address).ok_or(Ending::TooDeep)?)),
                Ok(EvaluationResult::Complete) => break,
                _ => return Err(Ending::Untabled),
            };
        }
        match evaluation.as_result() {
            [Piece { location: Location::Address { address }, .. }] => Ok(*address),
            _ => Err(Ending::Untabled),
        }
    }
}
