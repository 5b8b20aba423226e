//! Matrix instructions, D = A × B + C: MFMA and WMMA, and SMFMAC and SWMMAC, whose A is sparse.
//!
//! An instruction's name gives its shape and types. Like hardware, it ignores EXEC.

mod element;
mod layout;
mod scales;

pub use self::element::Element;
use self::layout::{Shape, Spot};
use self::scales::Scales;
use crate::action::{Action, register_action};
use crate::decode::{Lack, Operand, Place, Statement};
use crate::model::MatrixLayout;
use crate::scalar::Scalar;
use crate::wave::Wave;

/// Each family's prefix, and whether it is sparse.
const FAMILIES: [(&str, bool); 5] = [
    ("v_mfma_scale_", false),
    ("v_mfma_", false),
    ("v_smfmac_", true),
    ("v_wmma_", false),
    ("v_swmmac_", true),
];

struct Matrix {
    register: usize,
    element: Element,
    spots: Vec<Spot>,
}

impl Matrix {
    fn new(operand: &Operand, element: Element, spots: Vec<Spot>) -> Result<Self, Lack> {
        let held = spots.iter().map(|spot| spot.index + 1).max().unwrap_or(0);
        if (held * element.bits()).div_ceil(32) > operand.dwords {
            return Err(Lack::operands());
        }
        let register = operand.vgpr()?;
        Ok(Self {
            register,
            element,
            spots,
        })
    }

    fn read(&self, wave: &Wave) -> Vec<f64> {
        let (element, registers) = (self.element, &wave.vgprs[self.register..]);
        let read = |spot: &Spot| {
            element.widen(element.read(registers, spot.lane, spot.index * element.bits()))
        };
        self.spots.iter().map(read).collect()
    }

    fn write(&self, wave: &mut Wave, values: &[f64], clamp: bool) {
        let (element, registers) = (self.element, &mut wave.vgprs[self.register..]);
        for (spot, &value) in self.spots.iter().zip(values) {
            let raw = element.narrow(value, clamp);
            element.write(registers, spot.lane, spot.index * element.bits(), raw);
        }
    }
}

enum Addend {
    Matrix(Matrix),
    Uniform(Scalar),
}

/// A sparse A holds two of every four elements. This register has two bits for each, its place.
struct Places {
    register: usize,
    first_bit: usize,
}

#[derive(Default)]
struct Signs {
    /// For A and B, whether the elements at even and at odd depths are negated.
    inputs: [[bool; 2]; 2],
    absolute_addend: bool,
    negated_addend: bool,
}

struct Product {
    shape: Shape,
    a: Matrix,
    places: Option<Places>,
    b: Matrix,
    addend: Addend,
    result: Matrix,
    scales: Option<[Scales; 2]>,
    signs: Signs,
    clamp: bool,
}

pub fn lower(statement: &mut Statement) -> Result<Option<Action>, Lack> {
    let family = |&(prefix, sparse)| Some((statement.name.strip_prefix(prefix)?, sparse));
    let Some((name, sparse)) = FAMILIES.iter().find_map(family) else {
        return Ok(None);
    };
    let product = Product::new(
        Name::parse(name).ok_or_else(Lack::instruction)?,
        sparse,
        statement,
    )?;
    Ok(Some(register_action(move |wave| product.execute(wave))))
}

/// What follows the family: `f32_16x16x32_fp8_bf8`, `f32_4x4x4_16b_f16` or `f32_4x4x4bf16_1k`.
struct Name<'a> {
    side: usize,
    depth: usize,
    inputs: [&'a str; 2],
    result: &'a str,
}

impl<'a> Name<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (result, rest) = name.split_once('_')?;
        let mut sizes = rest.splitn(3, 'x');
        let (side, rest) = (sizes.next()?.parse().ok()?, sizes.nth(1)?);
        let (depth, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let mut types = (rest.split('_')).filter(|part| part.starts_with(char::is_alphabetic));
        let first = types.next()?;
        Some(Self {
            side,
            depth: depth.parse().ok()?,
            inputs: [first, types.next().unwrap_or(first)],
            result,
        })
    }
}

impl Product {
    fn new(mut name: Name, sparse: bool, statement: &mut Statement) -> Result<Self, Lack> {
        let target = statement.target;
        let (arrangement, float8) = (target.model.matrix_layout, target.model.float8);
        if name.inputs[0] == "f8f6f4" {
            name.inputs = [
                take_format(statement, "cbsz")?,
                take_format(statement, "blgp")?,
            ];
        }
        let scales = Scales::take(statement)?;
        let [d, a, b, c] = statement.exactly()?;
        let (signs, signed) = take_signs(statement, name.result == "i32")?;
        let element =
            |name, signed| Element::named(name, float8, signed).ok_or_else(Lack::instruction);
        let [first, second] = [0, 1].map(|index| element(name.inputs[index], signed[index]));
        let (first, second, sum) = (first?, second?, element(name.result, true)?);

        let Name { side, depth, .. } = name;
        let blocks = if arrangement == MatrixLayout::Mfma {
            d.dwords * 32 * 64 / (side * side * sum.bits())
        } else {
            1
        };
        let shape = Shape {
            blocks,
            side,
            depth,
        };
        let stored = Shape {
            depth: depth >> u8::from(sparse),
            ..shape
        };
        let mut a = Matrix::new(&a, first, layout::input(target, stored, first.bits(), 64))?;
        let run_bits = if sparse { 128 } else { 64 };
        let mut b = Matrix::new(
            &b,
            second,
            layout::input(target, shape, second.bits(), run_bits),
        )?;
        let places = match sparse {
            true => Some(Places::new(&c, &a, statement)?),
            false if sum.bits() == 64 => None,
            false => broadcast(statement, shape, &mut a, &mut b).map(|()| None)?,
        };

        // This picks the half of each register that a 16-bit result takes.
        let high = arrangement == MatrixLayout::Copied
            && sum.bits() == 16
            && statement.bits("op_sel", false)?[2];
        statement.text("op_sel_hi");
        let output = |operand| {
            Matrix::new(
                operand,
                sum,
                layout::output(target, shape, sum.bits(), high),
            )
        };
        let addend = match c.place {
            _ if sparse => Addend::Matrix(output(&d)?),
            Place::Vgpr(_) => Addend::Matrix(output(&c)?),
            _ => Addend::Uniform(Scalar::new(&c, sum.constant_type())?),
        };
        Ok(Self {
            shape,
            a,
            places,
            b,
            addend,
            result: output(&d)?,
            scales,
            signs,
            clamp: name.result == "i32" && statement.flag("clamp"),
        })
    }

    fn execute(&self, wave: &mut Wave) {
        let Shape { side, depth, .. } = self.shape;
        let mut inputs = [self.a.read(wave), self.b.read(wave)];
        for (values, negated) in inputs.iter_mut().zip(self.signs.inputs) {
            let chosen = values
                .iter_mut()
                .zip(negated.iter().cycle())
                .filter(|(_, is)| **is);
            chosen.for_each(|(value, _)| *value = -*value);
        }
        for (values, scales) in inputs.iter_mut().zip(self.scales.iter().flatten()) {
            scales.apply(wave, self.shape, values);
        }
        let [a, b] = inputs;
        let mut sums = match &self.addend {
            Addend::Matrix(matrix) => matrix.read(wave),
            Addend::Uniform(scalar) => {
                vec![self.result.element.widen(scalar.read(wave)); self.result.spots.len()]
            }
        };
        if self.signs.absolute_addend {
            sums.iter_mut().for_each(|sum| *sum = sum.abs());
        }
        if self.signs.negated_addend {
            sums.iter_mut().for_each(|sum| *sum = -*sum);
        }

        // Rows are numbered through all the blocks.
        let stored = depth >> u8::from(self.places.is_some());
        let rows = a.chunks(stored).zip(self.a.spots.chunks(stored));
        for (row, ((values, spots), sums)) in rows.zip(sums.chunks_mut(side)).enumerate() {
            let block = &b[row / side * side * depth..];
            for (k, (&value, spot)) in values.iter().zip(spots).enumerate() {
                let k =
                    (self.places.as_ref()).map_or(k, |places| k / 2 * 4 + places.of(wave, spot));
                for (sum, column) in sums.iter_mut().zip(block.chunks_exact(depth)) {
                    *sum = multiply_add(self.a.element, value, column[k], *sum);
                }
            }
        }
        self.result.write(wave, &sums, self.clamp);
    }
}

/// The product of two narrower numbers is exact.
fn multiply_add(element: Element, a: f64, b: f64, c: f64) -> f64 {
    match element {
        Element::F64 => a.mul_add(b, c),
        _ => a * b + c,
    }
}

impl Places {
    /// The register may hold the places of several instructions, and a modifier picks one set.
    fn new(operand: &Operand, a: &Matrix, statement: &mut Statement) -> Result<Self, Lack> {
        let set_bits = 2 * a.spots.iter().map(|spot| spot.index + 1).max().unwrap_or(0);
        let mut number = |name| {
            statement
                .number(name)
                .map(|given| given.unwrap_or(0) as usize)
        };
        let (key, abid, cbsz) = (number("index_key")?, number("abid")?, number("cbsz")?);
        let set = if cbsz % 4 == 0 { key + abid } else { 0 };
        Ok(Self {
            register: operand.vgpr()?,
            first_bit: set * set_bits % 32,
        })
    }

    fn of(&self, wave: &Wave, spot: &Spot) -> usize {
        (wave.vgprs[self.register].0[spot.lane] >> (self.first_bit + 2 * spot.index) & 3) as usize
    }
}

/// Where the name leaves an input's format open, a modifier that otherwise broadcasts gives it.
fn take_format(statement: &mut Statement, modifier: &str) -> Result<&'static str, Lack> {
    let number = statement.number(modifier)?.unwrap_or(0);
    let format = ["fp8", "bf8", "fp6", "bf6", "fp4"].get(number as usize);
    format.copied().ok_or_else(|| Lack::modifier(modifier))
}

/// For integers, the modifiers say instead which of A and B are signed.
fn take_signs(statement: &mut Statement, is_integer: bool) -> Result<(Signs, [bool; 2]), Lack> {
    let (whole, low) = (
        statement.bits("neg", false)?,
        statement.bits("neg_lo", false)?,
    );
    if is_integer {
        return Ok((Signs::default(), [low[0], low[1]]));
    }
    let high = statement.bits("neg_hi", false)?;
    let signs = Signs {
        inputs: [0, 1].map(|index| [low[index], high[index]].map(|half| half || whole[index])),
        absolute_addend: high[2],
        negated_addend: low[2] || whole[2],
    };
    Ok((signs, [false; 2]))
}

/// `cbsz` and `abid` give a group of blocks the A of one of them, and `blgp` moves B between lanes.
fn broadcast(
    statement: &mut Statement,
    shape: Shape,
    a: &mut Matrix,
    b: &mut Matrix,
) -> Result<(), Lack> {
    let mut number = |name| {
        statement
            .number(name)
            .map(|given| given.unwrap_or(0) as usize)
    };
    let (group, chosen, pattern) = (1 << number("cbsz")?, number("abid")?, number("blgp")?);
    if group > shape.blocks {
        return Err(Lack::modifier("cbsz"));
    }
    let size = shape.side * shape.depth;
    let source =
        |index: usize| (index / size / group * group + chosen % group) * size + index % size;
    a.spots = (0..a.spots.len())
        .map(|index| a.spots[source(index)])
        .collect();
    for spot in &mut b.spots {
        spot.lane = layout::regrouped(pattern, spot.lane);
    }
    Ok(())
}
