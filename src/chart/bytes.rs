//! This module lets us handle templates as Rust strings, although Go allows any bytes in them.
//!
//! Each byte that is not UTF-8 is replaced by a stand-in, which is a character from the end of Unicode's last private
//! plane. If a template has such a character itself, that character's bytes get stand-ins too, so that every template
//! gets its own bytes back.

/// The number that is added to a byte to get the code point of its stand-in.
const OFFSET: u32 = 0x10_ff00;

/// Returns the byte for which a character is the stand-in, or `None` for an ordinary character.
fn byte_of(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(OFFSET)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// Returns the bytes as a text from which [`encode`] gives exactly these bytes back.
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

/// Returns the original bytes of a text that [`decode`] made.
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

/// Tells quickly whether a text may have stand-ins. It looks for any character of the last plane, which hardly any
/// chart has.
fn has_stand_ins(text: &str) -> bool {
    const FIRST_BYTE_IN_LAST_PLANE: u8 = 0xf4;
    text.as_bytes().contains(&FIRST_BYTE_IN_LAST_PLANE)
}
