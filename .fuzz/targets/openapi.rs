//! An API document is refused, or gives operations that can be saved, read back and typed.
#![no_main]

use std::collections::HashSet;

use flow_compiler::schema::{operation_fields, operation_result};
use flow_ir::{Api, ApiPlace};
use url::Url;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let location = Url::parse("file:///project/api.yaml").unwrap();
    let read = flow_openapi::read(&location, &mut |url| {
        let path = url.to_file_path().map_err(|()| "not a path")?;
        assert!(path.starts_with("/project") && !path.iter().any(|part| part == ".."), "{url}");
        Ok(bytes.to_vec())
    });
    let Ok(api) = read.map(|document| document.api) else { return };
    assert_eq!(serde_json::from_str::<Api>(&serde_json::to_string(&api).unwrap()).unwrap(), api);
    for operation in api.operations.values() {
        assert!(operation.path.starts_with('/'));
        for parameter in operation.parameters.iter().filter(|parameter| parameter.place == ApiPlace::Path) {
            assert!(operation.path.contains(&format!("{{{}}}", parameter.name)));
        }
        let fields = operation_fields(operation, &|name| Some(&*api.schemas[name]));
        assert_eq!(fields.iter().map(|field| &field.name).collect::<HashSet<_>>().len(), fields.len());
        operation_result(operation, &|name| Some(&*api.schemas[name]));
    }
});
