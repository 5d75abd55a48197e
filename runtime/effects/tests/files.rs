//! The file store.

use flow_ir::FileRef;
use flow_protocol::{Answer, Call, ErrorType, FlowError, WriteText};

use crate::support::*;

async fn read(world: &World, file: FileRef) -> Result<String, FlowError> {
    let Answer::Text(text) = world.perform(Call::ReadText(file.into())).await? else { panic!("not text") };
    Ok(text)
}

#[test]
fn making_effects_touches_nothing() {
    assert_eq!(World::new().home.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn written_text_is_stored_by_its_hash_under_its_name() {
    let world = World::new();
    let written = world.perform(Call::WriteText(WriteText { name: "résumé.md".into(), text: "abc".into() })).await;
    let Ok(Answer::File(file)) = written else { panic!("{written:?}") };
    assert_eq!(file.id, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!((file.media_type.as_str(), file.size), ("text/markdown", 3));
    assert!(world.effects.files().path(&file).unwrap().ends_with("résumé.md"));
    assert_eq!(read(&world, file).await.unwrap(), "abc");
}

#[tokio::test]
async fn an_imported_file_outlives_its_original() {
    let world = World::new();
    let (files, original) = (world.effects.files(), world.home.path().join("notes.txt"));
    std::fs::write(&original, "Notes").unwrap();
    let file = files.import(&original).unwrap();
    std::fs::remove_file(&original).unwrap();
    assert_eq!(read(&world, file).await.unwrap(), "Notes");
    assert_error(&files.import(&original).unwrap_err(), ErrorType::NotFound, "notes.txt");
    assert_error(&files.import(world.home.path()).unwrap_err(), ErrorType::ValidationError, "not a regular file");
}

#[tokio::test]
async fn text_reads_the_same_as_editors_save_it() {
    let world = World::new();
    let stored = |bytes: &[u8]| world.effects.files().put("a.txt", bytes).unwrap();
    let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), &utf16] {
        assert_eq!(read(&world, stored(bytes)).await.unwrap(), "é\nb");
    }
    let error = read(&world, stored(b"caf\xe9")).await.unwrap_err();
    assert_error(&error, ErrorType::ValidationError, "a.txt (text/plain): It is not UTF-8 text");
}

#[tokio::test]
async fn no_name_or_reference_leads_out_of_the_store() {
    let world = World::new();
    let files = world.effects.files();
    for name in ["", "..", "../a.txt", "a/b.txt", "a\\b.txt", "a\n.txt", &"x".repeat(256)] {
        assert_error(&files.put(name, b"x").unwrap_err(), ErrorType::ValidationError, "cannot name a file");
    }
    let file = files.put("a.txt", b"x").unwrap();
    std::fs::write(world.home.path().join("a.txt"), "Outside").unwrap();
    let error = read(&world, FileRef { id: "../..".into(), ..file.clone() }).await.unwrap_err();
    assert_error(&error, ErrorType::NotFound, "is not in");
    let error = read(&world, FileRef { size: 65 << 20, ..file }).await.unwrap_err();
    assert_error(&error, ErrorType::ValidationError, "limit of 64 MiB");
}
