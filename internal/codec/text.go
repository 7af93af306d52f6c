package codec

import "bytes"

// Quirk names what, in a text that starts with head, a tool such as grep or awk would take for part
// of a line. It gives "" for plain text, and for what is no text.
func Quirk(head []byte) string {
	switch {
	case IsUTF16(head):
		return "is in UTF-16"
	case bytes.IndexByte(head, 0) >= 0:
		return ""
	case bytes.Contains(head, []byte("\r\n")):
		return "has CRLF line ends"
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return "starts with a byte-order mark"
	case bytes.IndexByte(head, '\r') >= 0 && bytes.IndexByte(head, '\n') < 0:
		return "has CR line ends"
	}
	return ""
}

// IsUTF16 reports whether head starts with the byte-order mark of UTF-16.
func IsUTF16(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}
