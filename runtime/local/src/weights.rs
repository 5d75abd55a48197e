//! Tensors in safetensors files, mapped into memory in the precision they were stored in.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use candle_core::{Device, Result, Tensor, bail};
use half::f16;
use half::slice::HalfFloatSliceExt;
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};

#[derive(Default)]
pub struct Weights(HashMap<String, Weight>);

#[derive(Clone)]
pub struct Weight {
    file: Arc<Mmap>,
    range: Range<usize>,
    pub precision: Precision,
    pub shape: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Bf16,
    F16,
    F32,
}

impl Weights {
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        // SAFETY: sound unless the file changes while it is mapped, and the cache never writes to a finished file.
        #[expect(unsafe_code)]
        let file = Arc::new(unsafe { Mmap::map(&File::open(path)?) }?);
        let (header_size, header) = SafeTensors::read_metadata(&file)?;
        let start = size_of::<u64>() + header_size;
        for (name, info) in header.tensors() {
            let precision = match info.dtype {
                Dtype::BF16 => Precision::Bf16,
                Dtype::F16 => Precision::F16,
                Dtype::F32 => Precision::F32,
                // Such as BERT's table of positions. If it is a weight after all, `get` reports it.
                _ => continue,
            };
            let range = start + info.data_offsets.0..start + info.data_offsets.1;
            self.0.insert(name, Weight { file: file.clone(), range, precision, shape: info.shape.clone() });
        }
        Ok(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Weight> {
        match self.0.get(name) {
            Some(weight) if weight.shape == shape && !shape.contains(&0) => Ok(weight.clone()),
            Some(weight) => bail!("{name} has the shape {:?}, where config.json implies {shape:?}", weight.shape),
            None => bail!("there is no 16- or 32-bit float tensor {name}"),
        }
    }

    pub fn to_tensors(&self) -> Result<HashMap<String, Tensor>> {
        self.0.iter().map(|(name, weight)| Ok((name.clone(), weight.to_tensor()?))).collect()
    }
}

impl Weight {
    /// The bytes of `count` numbers, from the one at `start`.
    pub fn bytes(&self, start: usize, count: usize) -> &[u8] {
        let size = if self.precision == Precision::F32 { 4 } else { 2 };
        &self.file[self.range.clone()][start * size..][..count * size]
    }

    /// Fills `output` with the numbers from the one at `start`.
    #[inline(always)]
    pub fn widen(&self, start: usize, output: &mut [f32]) {
        let bytes = self.bytes(start, output.len());
        match self.precision {
            Precision::Bf16 => output.iter_mut().zip(bytes.as_chunks().0).for_each(|(to, from)| *to = from_bf16(*from)),
            Precision::F32 => {
                output.iter_mut().zip(bytes.as_chunks().0).for_each(|(to, from)| *to = f32::from_le_bytes(*from));
            }
            Precision::F16 => {
                let halves: Vec<f16> = bytes.as_chunks().0.iter().map(|from| f16::from_le_bytes(*from)).collect();
                halves.convert_to_f32_slice(output);
            }
        }
    }

    pub fn to_tensor(&self) -> Result<Tensor> {
        let mut numbers = vec![0.0; self.shape.iter().product()];
        self.widen(0, &mut numbers);
        Tensor::from_vec(numbers, self.shape.as_slice(), &Device::Cpu)
    }
}

#[inline(always)]
pub fn from_bf16(bytes: [u8; 2]) -> f32 {
    f32::from_bits(u32::from(u16::from_le_bytes(bytes)) << 16)
}
