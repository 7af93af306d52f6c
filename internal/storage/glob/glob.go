// Package glob expands and matches the patterns that users write for input files, on any store.
//
// Find walks a store and reports each match. Alternatives first splits {a,b} into separate patterns, so
// that a caller can complain about each one that matches nothing. Match, Valid and LiteralPrefix do no I/O.
package glob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"unicode"

	"sluice/internal/storage"
	"sluice/internal/storage/stores"

	"github.com/bmatcuk/doublestar/v4"

	"sluice/internal/plan"
)

// Options control what a pattern matches.
type Options struct {
	// Hidden lets wildcards match names that start with _ or a dot. A literal name always matches.
	Hidden bool
	// HiddenFolders is like Hidden, but applies only to the folders on the way and not to the last element, as in
	// Hadoop. Sluice's own .NAME.sluice folders stay hidden.
	HiddenFolders bool
	// ShallowStars makes ** mean the same as *.
	ShallowStars bool
	// Hide, if set, replaces Hidden: wildcards do not match a name for which it returns true. As in a shell,
	// a name that starts with a dot then matches only an element that starts with one.
	Hide func(name string) bool
	// Enter, if set, decides whether a folder is searched. It may be called more than once for a folder.
	Enter func(folder storage.Info) bool
	// BrokenLinks also reports a broken symlink whose target might have contained a match.
	BrokenLinks bool
}

// Find calls found for each file and folder that a pattern matches, and stops at the first error. A relative
// pattern starts at base, which is never treated as a pattern.
//
// The wildcards are *, ?, [a-b], [^a], [[:digit:]], {a,b} and, as a whole element, ** for any number of
// folders. A backslash escapes the next character. If a file has an element's literal name, the element
// matches only that file. Overlapping alternatives can match one location twice. The NAME in node://NAME may
// be a pattern too; every node that it matches must then be up.
func Find(ctx context.Context, base, pattern string, options Options, found func(storage.Info) error) error {
	if root, rest := storage.SplitRoot(pattern); strings.HasPrefix(rest, "/") {
		base, pattern = root+"/", rest
	}
	s, err := stores.For(base)
	if err != nil {
		return err
	}
	root, folder := storage.SplitRoot(base)
	roots := []string{root}
	if matcher, ok := s.(storage.HostMatcher); ok && isPattern(root) {
		if roots, err = matcher.MatchHosts(ctx, storage.Join(base, pattern)); err != nil {
			return err
		}
	}
	for _, root := range roots {
		if err := FindIn(ctx, s, root+folder, pattern, options, found); err != nil {
			return err
		}
	}
	return nil
}

// FindIn is Find for a relative pattern on a given store.
func FindIn(ctx context.Context, s storage.Store, base, pattern string, options Options, found func(storage.Info) error) error {
	g := globber{store: s, options: options, found: found}
	if info, ok, err := g.lookUp(ctx, storage.Join(base, pattern)); ok || err != nil {
		if err != nil {
			return err
		}
		return g.found(info)
	}
	alternatives, err := expand(pattern, firstBracesWithSlash)
	if err != nil {
		return err
	}
	for _, alternative := range alternatives {
		if err := g.match(ctx, base, strings.Split(alternative, "/")); err != nil {
			return err
		}
	}
	return nil
}

type globber struct {
	store   storage.Store
	options Options
	found   func(storage.Info) error
}

// lookUp is Stat, with a missing location reported as !ok instead of as an error.
func (g *globber) lookUp(ctx context.Context, location string) (info storage.Info, ok bool, err error) {
	info, err = g.store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) && g.options.BrokenLinks && !storage.IsURL(location) {
		if _, err := os.Readlink(location); err == nil {
			return storage.Info{File: plan.File{Location: location}, Mode: fs.ModeSymlink, Link: true}, true, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return info, false, nil
	}
	return info, err == nil, err
}

// match matches the pattern's remaining elements below a location, which need not exist.
func (g *globber) match(ctx context.Context, location string, elements []string) error {
	for len(elements) > 0 && !isPattern(elements[0]) {
		location, elements = storage.Join(location, elements[0]), elements[1:]
	}
	info, ok, err := g.lookUp(ctx, location)
	if !ok {
		return err
	}
	return g.matchFrom(ctx, info, elements)
}

func (g *globber) matchFrom(ctx context.Context, from storage.Info, elements []string) error {
	switch {
	case len(elements) == 0:
		return g.found(from)
	case g.mayHaveBeenFolder(from):
		return g.found(from)
	case !from.Mode.IsDir(), !g.enters(from):
		return nil
	case elements[0] == "**" && !g.options.ShallowStars:
		return g.matchBelow(ctx, from, elements[1:], storage.Visited{})
	case !isPattern(elements[0]):
		return g.match(ctx, from.Location, elements)
	}
	for _, name := range literalNames(elements[0]) {
		literal, ok, err := g.lookUp(ctx, storage.Join(from.Location, name))
		if err != nil {
			return err
		}
		if ok {
			return g.matchFrom(ctx, literal, elements[1:])
		}
	}
	return g.matchEntries(ctx, from.Location, elements[0], elements[1:])
}

func (g *globber) matchEntries(ctx context.Context, folder, element string, rest []string) error {
	if !Valid(element) {
		return fmt.Errorf("%q does not exist and is not a valid pattern: check its brackets and braces", element)
	}
	element = withoutNamedClasses(element)
	want := func(name string, mayBeFolder bool) bool {
		visible := g.visible(name, element) || len(rest) > 0 && g.options.HiddenFolders && !strings.HasSuffix(name, ".sluice")
		return (mayBeFolder || len(rest) == 0) && visible && doublestar.MatchUnvalidated(element, name)
	}
	entries := g.store.List(ctx, folder, want)
	if lister, ok := g.store.(storage.PrefixLister); ok {
		entries = lister.ListPrefix(ctx, folder, element[:strings.IndexAny(element, storage.Wildcards)], want)
	}
	for entry, err := range entries {
		if err == nil {
			err = g.matchFrom(ctx, entry, rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matchBelow implements **: it matches the elements in a folder and in every folder below it. A trailing **
// reports only the folder, which the caller reads recursively.
func (g *globber) matchBelow(ctx context.Context, folder storage.Info, elements []string, visited storage.Visited) error {
	if !g.enters(folder) || !visited.First(folder) {
		return nil
	}
	if err := g.matchFrom(ctx, folder, elements); err != nil || len(elements) == 0 {
		return err
	}
	want := func(name string, mayBeFolder bool) bool { return mayBeFolder && g.visible(name, "**") }
	for entry, err := range g.store.List(ctx, folder.Location, want) {
		if err == nil && entry.Mode.IsDir() {
			err = g.matchBelow(ctx, entry, elements, visited)
		} else if err == nil && g.mayHaveBeenFolder(entry) {
			err = g.found(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *globber) visible(name, element string) bool {
	if g.options.Hide == nil {
		return g.options.Hidden || !storage.Hidden(name)
	}
	return !g.options.Hide(name) && (!strings.HasPrefix(name, ".") || strings.HasPrefix(element, "."))
}

func (g *globber) enters(folder storage.Info) bool {
	return g.options.Enter == nil || g.options.Enter(folder)
}

// mayHaveBeenFolder reports whether an entry is a broken symlink whose name has no extension, and so may have led to a
// folder.
func (g *globber) mayHaveBeenFolder(entry storage.Info) bool {
	return g.options.BrokenLinks && entry.Mode&fs.ModeSymlink != 0 && !strings.ContainsFunc(path.Ext(entry.Location), unicode.IsLetter)
}
