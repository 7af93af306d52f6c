package unpack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/format"
	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
)

// OpenNext sets Stream to the next member of an archive. It returns false after the last, and for any other file.
func (r *Reader) OpenNext(ctx context.Context) (found bool, err error) {
	if len(r.archives) == 0 {
		return false, nil
	}
	for len(r.archives) > 0 && !found && err == nil {
		found, err = r.openNextEntry(ctx, r.archives[len(r.archives)-1])
	}
	if !found && err == nil {
		r.Member, r.Detected, r.Stream = "", "", strings.NewReader("")
	}
	return found, err
}

func (r *Reader) openNextEntry(ctx context.Context, in *openArchive) (isText bool, err error) {
	r.Member = in.name
	entry, err := in.next()
	if errors.Is(err, io.EOF) {
		r.closeArchives(len(r.archives) - 1)
		return false, nil
	}
	if err != nil {
		return false, err
	}
	in.index++
	r.MembersSeen++
	wanted := r.File.Reading.Members
	switch {
	case r.MembersSeen > maxMembers:
		return false, r.bombError("has more than the limit of %d members", maxMembers)
	case wanted != nil && r.compareTo(wanted.Last) > 0:
		r.closeArchives(0)
		return false, nil
	case entry.open == nil, wanted != nil && r.compareTo(wanted.First) < 0:
		return false, nil
	}
	r.Member, r.MemberSize = in.pathOf(entry), entry.size
	if r.isExcluded(r.Member) {
		return false, nil
	}
	if !in.addName(r.Member) {
		return false, r.Errorf("unpack the archive and keep the one that counts, or leave both out with "+r.ExcludeSetting(), "is in its archive twice")
	}
	if err := r.checkMemberName(in, entry); err != nil {
		return false, err
	}
	content, err := entry.open()
	if err != nil {
		return false, err
	}
	return r.enter(ctx, content)
}

// checkMemberName refuses duplicate and unfinished members, as listing does for a folder's files. It keeps its state in the
// archive's set of names, under keys that start with a NUL and so cannot be real names.
func (r *Reader) checkMemberName(in *openArchive, member entry) error {
	if member.size == 0 {
		return nil
	}
	isKnown := func(name string) bool { return in.names[xxh3.HashString128(name)] }
	const copyOf, finished, unfinished = "\x00copy of ", "\x00finished", "\x00unfinished"
	isDuplicate := isKnown(copyOf + r.Member)
	for original, isCopy := filename.OriginalOf(r.Member); isCopy; original, isCopy = filename.OriginalOf(original) {
		isDuplicate = isDuplicate || isKnown(original)
		in.addName(copyOf + original)
	}
	if isDuplicate {
		return r.Errorf("leave it out with "+r.ExcludeSetting()+"; or, if they differ, unpack the archive and write out both names in input",
			"is in its archive both as it is and as a compressed or backup copy, so its lines would count twice")
	}
	if _, isUnfinished := filename.CutSuffix(r.Member, filename.UnfinishedSuffixes); isUnfinished {
		in.addName(unfinished)
		in.addName(unfinished + path.Ext(r.Member))
	} else {
		in.addName(finished)
	}
	if !isKnown(finished) || !isKnown(unfinished) {
		return nil
	}
	suffix := path.Ext(r.Member)
	for _, known := range filename.UnfinishedSuffixes {
		if isKnown(unfinished + known) {
			suffix = known
		}
	}
	return format.Errorf(r.File.Location, fmt.Sprintf("to leave such members out, add exclude = [%q]; to read them, unpack the archive", "*"+suffix),
		"holds a *%s, which is named as a file that was still being written", suffix)
}

// closeArchives closes archives from the innermost outwards, until the given number remain open.
func (r *Reader) closeArchives(keep int) {
	for _, open := range r.archives[keep:] {
		if open.copied != nil {
			_ = open.copied.Close() // The copy is already unlinked, and nothing depends on its contents.
		}
	}
	r.archives = r.archives[:keep]
}

// Position returns the current member's index in each enclosing archive, outermost first.
func (r *Reader) Position() []int {
	indexes := make([]int, len(r.archives))
	for i, open := range r.archives {
		indexes[i] = open.index
	}
	return indexes
}

// compareTo orders the current member relative to a Position. A nested archive compares equal to all its members.
func (r *Reader) compareTo(position []int) int {
	own := r.Position()
	shared := min(len(own), len(position))
	return slices.Compare(own[:shared], position[:shared])
}

// MemberFile returns the file, restricted to the current member.
func (r *Reader) MemberFile() plan.File {
	file := r.File
	file.Reading.Members = &plan.Members{Name: []byte(r.Member), First: r.Position(), Last: r.Position()}
	return file
}
