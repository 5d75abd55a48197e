use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::operations::{OPENAPI, SWAGGER};
use crate::support::{fields, result, try_read};

#[test]
fn a_damaged_document_is_refused_or_gives_sound_operations() {
    let mut random = StdRng::seed_from_u64(1);
    let mut read = 0;
    for round in 0..300 {
        let mut words: Vec<&str> = [SWAGGER, OPENAPI][round % 2].split(' ').collect();
        let filled: Vec<usize> = (0..words.len()).filter(|index| !words[*index].is_empty()).collect();
        let [from, to] = [(); 2].map(|()| filled[random.random_range(0..filled.len())]);
        words[to] = words[from];
        let Ok(document) = try_read(words.join(" ").as_bytes()) else { continue };
        read += 1;
        for (name, operation) in &document.api.operations {
            assert!(operation.path.starts_with('/'));
            let fields = fields(&document.api, name);
            assert_eq!(fields.parts().count(), operation.parameters.len() + operation.body.iter().count());
            assert_eq!(result(&document.api, name).parts().count(), 3);
        }
    }
    assert!(read > 30, "{read}");
}
