//! Templates as text, although Go allows any bytes in them.
//!
//! Each byte that is not UTF-8 stands as a character from the end of Unicode's last private plane. If a template has
//! such a character itself, its bytes are treated in the same way, so that every template gets its own bytes back.

/// A byte stands as the character with this number added to it.
const OFFSET: u32 = 0x10_ff00;

/// Returns the byte that a character stands for, if it stands for one.
fn byte_of(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(OFFSET)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// Returns a text from which [`encode`] gives these bytes back.
pub fn decode(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(OFFSET + u32::from(*byte)).expect("the plane has room for every byte");
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if has_stand_ins(chunk.valid()) {
            for character in chunk.valid().chars() {
                match byte_of(character) {
                    Some(_) => text.extend(character.to_string().as_bytes().iter().map(stand_in)),
                    None => text.push(character),
                }
            }
        } else {
            text += chunk.valid();
        }
        text.extend(chunk.invalid().iter().map(stand_in));
    }
    text
}

/// Returns the bytes that a text from [`decode`] stands for.
pub fn encode(text: &str) -> Vec<u8> {
    if !has_stand_ins(text) {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_of(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// Tells quickly whether a text has a character of the last plane, which hardly any chart does.
fn has_stand_ins(text: &str) -> bool {
    const FIRST_BYTE_IN_LAST_PLANE: u8 = 0xf4;
    text.as_bytes().contains(&FIRST_BYTE_IN_LAST_PLANE)
}
