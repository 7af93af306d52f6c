package https

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"sluice/internal/storage/secreturl"
)

// A pin identifies a version of a file by the best means that its server offers: the ETag, or else the time
// of modification, or else a hash of the content. The size is always compared too. The pin is stored as
// JSON, and is part of cache keys.
type pin struct {
	ETag string `json:"etag,omitempty"`
	// Modified is Last-Modified in Unix seconds, or zero.
	Modified int64 `json:"time,omitempty"`
	// Hash is of the content after any Content-Encoding is undone. A pin with a Hash has no other validator.
	Hash string `json:"hash,omitempty"`
	// Encoding is the Content-Encoding of a file that is read as the server sends it.
	Encoding string `json:"encoding,omitempty"`
	// Ranges is set if the file can be read from any offset.
	Ranges bool `json:"ranges,omitempty"`
	// Variant distinguishes files whose URLs differ only in their secret parts, such as ?page=2.
	Variant string `json:"variant,omitempty"`
}

func pinOf(response *http.Response) pin {
	p := pin{ETag: response.Header.Get("ETag"), Encoding: encodingOf(response)}
	if modified, err := http.ParseTime(response.Header.Get("Last-Modified")); err == nil {
		p.Modified = modified.Unix()
	}
	return p
}

func encodingOf(response *http.Response) string {
	encoding := strings.ToLower(strings.TrimSpace(response.Header.Get("Content-Encoding")))
	if slices.Contains([]string{"identity", "none", "utf-8", "aws-chunked"}, encoding) { // Uploaders set these, which change no byte.
		return ""
	}
	return strings.TrimPrefix(encoding, "x-")
}

// String leaves out the time if there is an ETag, because mirrors of one file often differ in it.
func (p pin) String() string {
	if p.ETag != "" {
		p.ETag, p.Modified = fmt.Sprintf("%+q", p.ETag), 0 // JSON would replace bytes that are not UTF-8.
	}
	text, _ := json.Marshal(p) // Every field can be encoded.
	return string(text)
}

func parsePin(text string) (p pin, err error) {
	if text == "" {
		return p, nil
	}
	err = json.Unmarshal([]byte(text), &p)
	if err == nil && p.ETag != "" {
		_, err = fmt.Sscanf(p.ETag, "%q", &p.ETag)
	}
	return p, err
}

// matches reports whether a response is for the pinned version. It compares the response's headers instead
// of relying on If-Match, which many servers ignore and which never matches a weak ETag.
func (p pin) matches(response *http.Response) bool {
	now := pinOf(response)
	switch {
	case p.ETag != "":
		return strings.TrimPrefix(now.ETag, "W/") == strings.TrimPrefix(p.ETag, "W/") && now.Encoding == p.Encoding
	case p.Modified != 0:
		return now.Modified == p.Modified && now.Encoding == p.Encoding
	}
	return true
}

// extentOf returns the offset of a response's first byte, and the size of the whole file or -1.
func extentOf(response *http.Response) (start, size int64) {
	if response.StatusCode != http.StatusPartialContent {
		return 0, response.ContentLength
	}
	var last int64
	start, size = -1, -1
	_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &last, &size) // The size may be "*".
	return start, size
}

// signatureParameters maps the parameter that marks a signed URL to the others that only sign it, by prefix
// or by name. The rows are for S3, Google Cloud Storage, CloudFront or the older S3 and Google form, and Azure.
var signatureParameters = map[string][]string{
	"x-amz-signature":  {"x-amz-*"},
	"x-goog-signature": {"x-goog-*"},
	"signature":        {"signature", "expires", "awsaccesskeyid", "googleaccessid", "key-pair-id", "policy", "x-amz-security-token"},
	"sig":              {"sig", "se", "st", "sv", "sp", "sr", "spr", "sip", "si", "ss", "srt", "skoid", "sktid", "skt", "ske", "sks", "skv"},
}

// variantOf hashes the secret parts of a URL that may select its content: the user's name and the query. It
// leaves out the password and known signatures, so that work is still reused after they are renewed.
func variantOf(ctx context.Context, u *url.URL) string {
	parameters := strings.FieldsFunc(u.RawQuery, func(r rune) bool { return r == '&' })
	nameOf := func(parameter string) string {
		name, _, _ := strings.Cut(parameter, "=")
		return strings.ToLower(name)
	}
	var signing []string
	for _, parameter := range parameters {
		signing = append(signing, signatureParameters[nameOf(parameter)]...)
	}
	parameters = slices.DeleteFunc(parameters, func(parameter string) bool {
		return slices.ContainsFunc(signing, func(name string) bool {
			prefix, isPrefix := strings.CutSuffix(name, "*")
			return nameOf(parameter) == name || isPrefix && strings.HasPrefix(nameOf(parameter), prefix)
		})
	})
	if len(parameters) == 0 && u.User == nil {
		return ""
	}
	return secreturl.Digest(ctx, u.User.Username()+"\x00"+strings.Join(parameters, "&"))
}

// A digest computes a pin's Hash.
type digest struct{ *xxh3.Hasher }

func newDigest() digest { return digest{xxh3.New()} }

func (d digest) sum() string {
	sum := d.Sum128().Bytes()
	return base64.RawStdEncoding.EncodeToString(sum[:])
}
