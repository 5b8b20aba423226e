//! The bytes of a block map: a header, and the map in postcard's encoding. Version 1 was JSON.

use serde::Deserialize;
use zerocopy::little_endian::U64;

use super::{Block, BlockMap, Counters, Edge, Error, Function, Place, Work};
use crate::cursor::Cursor;
use crate::names::name_ref;

const MAGIC: u64 = u64::from_le_bytes(*b"\xffblocks\0");
const VERSION: u64 = 2;

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}

impl BlockMap {
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = postcard::to_stdvec(self).expect("plain data can be written");
        let header = [MAGIC, VERSION, body.len() as u64].map(u64::to_le_bytes);
        [header.as_flattened(), &body].concat()
    }

    /// Reads a section, in which the linker has joined the maps of its modules.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        if bytes.starts_with(b"{") {
            return Ok(vec![from_version_1(bytes)?.checked()?]);
        }
        let (mut cursor, mut maps) = (Cursor(bytes), Vec::new());
        while !cursor.0.is_empty() {
            let header = cursor.value::<[U64; 3]>("header").map_err(damaged)?;
            let size = match header.map(U64::get) {
                [MAGIC, VERSION, size] => size,
                [MAGIC, later, _] if later > VERSION => return Err(Error::Version(later)),
                _ => return Err(damaged("it does not start as one")),
            };
            let body = cursor.take("size", size, 1).map_err(damaged)?;
            maps.push(
                postcard::from_bytes::<Self>(body)
                    .map_err(damaged)?
                    .checked()?,
            );
        }
        Ok(maps)
    }

    fn checked(self) -> Result<Self, Error> {
        let is_sound = |(index, place): (usize, &Place)| {
            place.file < self.files.len() && place.caller.is_none_or(|caller| caller < index)
        };
        if !self.places.iter().enumerate().all(is_sound) {
            return Err(damaged("a place has no file, or no caller"));
        }
        match (self.functions.iter()).find(|it| !it.is_sound(self.places.len())) {
            Some(function) => Err(damaged(format!("{} is out of range", function.name))),
            None => Ok(self),
        }
    }
}

impl Function {
    /// The key for its tally. It covers no place, so counts outlast a move down the file. `origin`
    /// tells apart functions of one name and shape.
    pub fn key(&self, origin: &[u8]) -> u64 {
        let blocks = (self.blocks.iter()).map(|it| (&it.successors, it.counter, it.instructions()));
        let accesses = (self.accesses.iter()).map(|it| (it.space, it.kind, it.bytes, it.counter));
        let shape = (
            Vec::from_iter(blocks),
            &self.masks,
            Vec::from_iter(accesses),
        );
        let bytes = postcard::to_stdvec(&(&self.name, origin, shape));
        name_ref(&bytes.expect("plain data can be written"))
    }

    fn is_sound(&self, place_count: usize) -> bool {
        let is_place = |place: Option<usize>| place.is_none_or(|it| it < place_count);
        let is_block = |block| block < self.blocks.len();
        let has_sound_blocks = self.blocks.iter().all(|block| {
            block.successors.iter().all(|edge| is_block(edge.to))
                && block.work.iter().all(|work| is_place(work.place))
                && block.mask < self.masks.len().max(1)
        });
        let has_sound_masks = self.masks.iter().enumerate().all(|(index, mask)| {
            is_block(mask.start) && mask.parent.is_none_or(|parent| parent < index)
        });
        is_block(0)
            && is_place(self.place)
            && has_sound_blocks
            && has_sound_masks
            && self.accesses.iter().all(|access| is_place(access.place))
    }
}

fn from_version_1(bytes: &[u8]) -> Result<BlockMap, Error> {
    #[derive(Deserialize)]
    struct OldMap {
        files: Vec<String>,
        functions: Vec<OldFunction>,
    }
    #[derive(Deserialize)]
    struct OldFunction {
        name: String,
        hash: u64,
        is_kernel: bool,
        blocks: Vec<OldBlock>,
    }
    #[derive(Deserialize)]
    struct OldBlock {
        successors: Vec<usize>,
        counter: Option<usize>,
        instructions: u32,
        lines: Vec<OldLine>,
    }
    #[derive(Deserialize)]
    struct OldLine {
        file: usize,
        line: u32,
        instructions: u32,
    }

    let old: OldMap = serde_json::from_slice(bytes).map_err(damaged)?;
    let mut places = Vec::new();
    let mut convert = |old: OldBlock| {
        let (mut work, mut unplaced) = (Vec::new(), old.instructions);
        for own in old.lines {
            unplaced = unplaced.saturating_sub(own.instructions);
            work.push(Work {
                place: Some(places.len()),
                instructions: own.instructions,
            });
            places.push(Place {
                file: own.file,
                line: own.line,
                column: 0,
                caller: None,
            });
        }
        work.push(Work {
            place: None,
            instructions: unplaced,
        });
        Block {
            successors: old.successors.into_iter().map(Edge::to).collect(),
            counter: old.counter,
            work,
            ..Block::default()
        }
    };
    let functions = old.functions.into_iter().map(|old| Function {
        name: old.name,
        counters: Counters::Record { hash: old.hash },
        is_kernel: old.is_kernel,
        is_optimised: true,
        place: None,
        launches: None,
        blocks: old.blocks.into_iter().map(&mut convert).collect(),
        masks: Vec::new(),
        accesses: Vec::new(),
    });
    Ok(BlockMap {
        wave_size: 0,
        files: old.files.into_iter().map(String::into_bytes).collect(),
        functions: functions.collect(),
        places,
    })
}
