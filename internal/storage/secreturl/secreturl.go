// Package secreturl keeps the credentials in an http or https URL out of everything that Sluice shows or
// stores. It treats the user info and the whole query as secret, because any parameter may be a signature.
//
// Public drops the secret parts, for names and messages. Seal encrypts them, so that a URL can travel in a
// plan or a layout, and Unseal restores them just before a request. Mask hides them within other text.
package secreturl

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// IsHTTP reports whether text starts with http:// or https://, in any letter case.
func IsHTTP(text string) bool {
	scheme, _, ok := strings.Cut(text[:min(len(text), len("https://"))], "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// A URL is an HTTP URL as it was written, cut into parts with no validation or decoding. Concatenated in
// this order, the parts give the original text.
type URL struct {
	// Scheme ends in "://", and User ends in "@" unless it is empty.
	Scheme, User, HostAndPath string
	// Query starts with "?" or "#" unless it is empty, and includes any fragment.
	Query string
}

var hostAndPort = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\[.*\]|[^:]*)(:\d*)?$`) })

// Split cuts a URL for which IsHTTP is true. A password that was not percent-encoded may contain / ? or #,
// so if the text before the first of those is not a host and port, the user info runs to the next @.
func Split(text string) URL {
	var u URL
	afterScheme := strings.Index(text, "://") + len("://")
	u.Scheme, text = text[:afterScheme], text[afterScheme:]
	authorityEnd := indexAnyOrEnd(text, "/?#")
	userEnd := strings.LastIndexByte(text[:authorityEnd], '@') + 1
	if next := strings.IndexByte(text[authorityEnd:], '@'); next >= 0 && !hostAndPort().MatchString(text[userEnd:authorityEnd]) {
		userEnd = authorityEnd + next + 1
	}
	u.User, text = text[:userEnd], text[userEnd:]
	pathEnd := indexAnyOrEnd(text, "?#")
	u.HostAndPath, u.Query = text[:pathEnd], text[pathEnd:]
	return u
}

func indexAnyOrEnd(text, characters string) int {
	if i := strings.IndexAny(text, characters); i >= 0 {
		return i
	}
	return len(text)
}

func (u URL) String() string { return u.Scheme + u.User + u.HostAndPath + u.Query }

// Public returns an HTTP URL without its user info and query. It returns any other location unchanged.
func Public(location string) string {
	if !IsHTTP(location) {
		return location
	}
	u := Split(location)
	return u.Scheme + strings.TrimSuffix(u.HostAndPath, `\`) // A glob's escape may precede the question mark.
}

// Masked is what Mask puts in place of a secret.
const Masked = "[masked]"

var urlInText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)https?://[^\s"']+`) })

// Mask hides the user info and the query of every HTTP URL in text. It also hides any password or query
// value from the given URLs that appears on its own, as in --set token=VALUE. Like the values of pass_env,
// one of fewer than 8 bytes is left alone, since it could match ordinary words.
func Mask(text string, urls ...string) string {
	const shortestSecret = 8
	var values []string
	for _, written := range urls {
		if IsHTTP(written) {
			u := Split(strings.ReplaceAll(written, `\`, ""))
			values = append(values, strings.SplitN(strings.TrimSuffix(u.User, "@"), ":", 2)...)
			for parameter := range strings.SplitSeq(strings.TrimLeft(u.Query, "?#"), "&") {
				values = append(values, parameter[strings.IndexByte(parameter, '=')+1:])
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) }) // One value may contain another.
	for _, value := range values {
		if len(value) >= shortestSecret {
			text = strings.ReplaceAll(text, value, Masked)
		}
	}
	return urlInText().ReplaceAllStringFunc(text, func(written string) string {
		u := Split(written)
		if u.User != "" {
			u.User = Masked + "@"
		}
		if u.Query != "" {
			u.Query = "?" + Masked
		}
		return u.String()
	})
}
