package listing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"sluice/internal/data/codec"
	"sluice/internal/data/input"
	"sluice/internal/data/input/filename"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/secreturl"
)

// This file reads an input_list, a file that names one input per line, and turns its lines into locations.

const (
	// maxListBytes allows plan.MaxInputFiles names of ordinary length, and maxEntryBytes the longest signed URLs.
	maxListBytes  = 512 << 20
	maxEntryBytes = 16 << 10
)

// walkLists finds the lists that an input names, and adds what each of them lists, in its order.
func (w *walker) walkLists(ctx context.Context, lists plan.Input) error {
	base, err := secreturl.Unseal(ctx, lists.ListBase)
	if err != nil {
		return err
	}
	lists.List = false
	files, err := w.findLists(ctx, lists)
	if err != nil {
		return err
	}
	for _, file := range files {
		from, err := newListOrigin(ctx, file.File, base)
		if err != nil {
			return err
		}
		if err := w.addList(ctx, from); err != nil {
			return err
		}
	}
	return nil
}

// findLists expands the pattern of an input_list. The source's exclude patterns apply only to the lists' entries.
func (w *walker) findLists(ctx context.Context, lists plan.Input) (files []storage.Info, err error) {
	rules := Rules{Listing: plan.Listing{AllowMissing: w.AllowMissing}, hidden: w.hidden}
	err = w.newWalker(nil, rules).walk(ctx, lists, func(file storage.Info) error {
		files = append(files, file)
		return nil
	})
	slices.SortStableFunc(files, byLocation)
	return files, err
}

func (w *walker) addList(ctx context.Context, from listOrigin) error {
	name := storage.Shorten(w.folder, from.list.Location)
	lines, err := readList(ctx, from.list)
	if err != nil {
		return fault.From(fmt.Errorf("input_list %s: %w", name, err))
	}
	var entries []entry
	for i, line := range lines {
		// A line with text before a URL would be read as a path, and an error would then quote the URL's secrets.
		if tidied := tidy(line); !isComment(line) && !secreturl.IsHTTP(tidied) && secreturl.Mask(tidied) != tidied && !secreturl.IsHTTP(from.base) {
			return refusal("write one name on each line, with nothing else", "input_list %s, line %d has other text before a URL", name, i+1)
		}
		locations := from.locate(line)
		if len(locations) == 0 {
			continue
		}
		location := secreturl.Public(locations[len(locations)-1])
		if !from.mayName(location) {
			return refusal("check the list, and save it to a file", "input_list %s, line %d: a list from a web server may not name %q", name, i+1, location)
		}
		entries = append(entries, entry{
			locations: locations, list: name, line: i + 1,
			optional: isComment(line) || len(entries) == 0 && isHeader(line), isClutter: from.isClutter(location),
		})
		if len(entries) > plan.MaxInputFiles {
			return fault.New(fault.Refused, "input_list %s has more than the limit of %d entries", name, plan.MaxInputFiles)
		}
	}
	// A list made with `ls > list` or `find > list` names itself. Drop that entry.
	entries = slices.DeleteFunc(entries, func(e entry) bool { return slices.Contains(e.locations, from.list.Location) })
	before := w.seen + w.excluded
	if err := w.addEntryList(ctx, entries); err != nil || w.seen+w.excluded > before {
		return err
	}
	if w.AllowMissing {
		w.Warn("input_list %s names no files", name)
		return nil
	}
	return lateError{refusal("check the list, or set allow_missing = true", "input_list %s names no files", name)}
}

// readList returns a list's lines. It unpacks and decodes the list as it would any input. A list whose names
// end in NUL, as from find -print0, is cut at those instead.
func readList(ctx context.Context, list plan.File) ([]string, error) {
	settings := plan.Format{Codecs: codec.All()}
	if start := input.ReadPrefix(ctx, list); isNULSeparated(start) {
		settings.Delimiter = "\x00"
	}
	var text limitedText
	split := plan.Split{Pieces: []plan.Piece{{File: list, End: list.Size}}}
	if _, err := input.Feed(ctx, &text, settings, split, nil); err != nil {
		return nil, err
	}
	lines := strings.Split(text.String(), "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return len(line) > maxEntryBytes }); i >= 0 {
		return nil, refusal("write one name on each line", "line %d is longer than the limit of %d KiB", i+1, maxEntryBytes>>10)
	}
	return lines, nil
}

// isNULSeparated distinguishes a NUL-separated list from UTF-16 text, in which NULs come every other byte.
func isNULSeparated(start []byte) bool {
	first := bytes.IndexByte(start, 0)
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	return first > 0 && !isUTF16 && !bytes.ContainsFunc(start[:first], func(r rune) bool { return r < ' ' }) && !bytes.Contains(start, []byte("\n\x00"))
}

type limitedText struct{ strings.Builder }

func (t *limitedText) Write(p []byte) (int, error) {
	if t.Len()+len(p) > maxListBytes {
		return 0, errors.New("it is larger than the limit of 512 MiB")
	}
	return t.Builder.Write(p)
}

func isComment(line string) bool { return strings.HasPrefix(tidy(line), "#") }

// isHeader reports whether a line is a column heading, such as "path", as a list exported from a spreadsheet or a
// query starts with.
func isHeader(line string) bool {
	return slices.Contains(strings.Fields("path paths file files filename file_name name url urls uri key location input"), strings.ToLower(tidy(line)))
}

// tidy removes what editors and spreadsheets put around a name: spaces, empty cells and quotes.
func tidy(line string) string {
	name := strings.TrimSpace(strings.TrimRight(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), ",;\t"))
	for _, quote := range []string{`"`, "'"} {
		if len(name) >= 2 && strings.HasPrefix(name, quote) && strings.HasSuffix(name, quote) {
			return strings.TrimSpace(strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote))
		}
	}
	return name
}

// A listOrigin is a list, and the place that its relative entries start from.
type listOrigin struct {
	list plan.File
	base string
	// query is the query of an HTTP input_base, such as a token for a whole folder. Entries without one get it.
	query string
}

func newListOrigin(ctx context.Context, list plan.File, base string) (listOrigin, error) {
	if secreturl.IsHTTP(base) {
		u := secreturl.Split(base)
		return listOrigin{list, u.Scheme + u.User + strings.TrimSuffix(u.HostAndPath, "/"), u.Query}, nil
	}
	if base != "" {
		return listOrigin{list: list, base: base}, nil
	}
	base = storage.Parent(list.Location)
	if list.URL == "" {
		return listOrigin{list: list, base: base}, nil
	}
	whole, err := secreturl.Unseal(ctx, list.URL)
	u := secreturl.Split(base)
	u.User = secreturl.Split(whole).User // As in a browser, a relative link keeps the password but not the query.
	return listOrigin{list: list, base: u.String()}, err
}

// mayName reports whether the list may name a location. A list from a web server may not name files on the cluster's own
// disks, unless input_base points there.
func (o listOrigin) mayName(location string) bool {
	isPrivate := strings.HasPrefix(location, "node://") || strings.HasPrefix(location, "hdfs://")
	return !isPrivate || !secreturl.IsHTTP(o.list.Location) || storage.SameRoot(o.base, location)
}

// isClutter reports whether a file, or a folder between it and the base, has a name that a listing would skip.
func (o listOrigin) isClutter(location string) bool {
	relative, below := storage.Within(secreturl.Public(o.base), location)
	if !below {
		relative = storage.Name(location)
	}
	return slices.ContainsFunc(strings.Split(relative, "/"), filename.HiddenFromSide)
}

// locate returns the locations that a line may mean, in order of preference. The line as it stands comes first,
// so that a file whose name really has spaces or quotes at its ends is found. A blank line means none.
func (o listOrigin) locate(line string) (locations []string) {
	tidied := tidy(line)
	switch {
	case tidied == "":
		return nil
	case secreturl.IsHTTP(tidied):
		return []string{tidied}
	case storage.IsURL(tidied) && !isComment(line):
		return []string{o.absolute(tidied)}
	case secreturl.IsHTTP(o.base) && (isComment(line) || isHeader(line)):
		return nil // A server might return a page for any name, so do not try this line as one.
	case secreturl.IsHTTP(o.base):
		return []string{o.relativeURL(strings.ReplaceAll(tidied, `\`, "/"))}
	}
	for _, name := range []string{line, tidied, strings.ReplaceAll(tidied, `\`, "/")} {
		if location := o.absolute(name); !slices.Contains(locations, location) {
			locations = append(locations, location)
		}
	}
	return locations
}

// absolute resolves a name. Where the base is remote, a leading slash means the root of that same host, so a list
// from another machine cannot name this machine's files.
func (o listOrigin) absolute(name string) string {
	root, _ := storage.SplitRoot(o.base)
	if parsed, err := url.Parse(name); err == nil && parsed.Scheme == "file" && parsed.Path != "" {
		name = parsed.Path
	}
	if strings.HasPrefix(name, "/") {
		return storage.Join(root+"/", name)
	}
	if scheme, _ := storage.SplitRoot(name); scheme != "" && !strings.ContainsAny(scheme, " #") {
		return storage.Join(name, ".")
	}
	return storage.Join(o.base, name)
}

// relativeURL appends a name to an HTTP base. The name may be percent-encoded or not.
func (o listOrigin) relativeURL(name string) string {
	name, query, hasQuery := strings.Cut(name, "?")
	if _, err := url.PathUnescape(name); err != nil {
		name = strings.ReplaceAll(name, "%", "%25")
	}
	location := o.absolute(strings.ReplaceAll(name, "#", "%23"))
	if hasQuery {
		return location + "?" + query
	}
	return location + o.query
}
