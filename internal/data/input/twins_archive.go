package input

import (
	"bytes"
	"context"
	"fmt"
	"path"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// checkMember holds the current member to its neighbours' names, as a folder's files are held. It
// keeps what it must remember among the archive's names, behind a NUL, which no name has.
func (r *reader) checkMember(in *openArchive, member entry) error {
	if member.size == 0 {
		return nil
	}
	isKnown := func(name string) bool { return in.names[xxh3.HashString128(name)] }
	const copyOf, finished, unfinished = "\x00copy of ", "\x00finished", "\x00unfinished"
	isTwin := isKnown(copyOf + r.member)
	for original, isCopy := originalOf(r.member); isCopy; original, isCopy = originalOf(original) {
		isTwin = isTwin || isKnown(original)
		in.isFirstNamed(copyOf + original)
	}
	if isTwin {
		return r.stop("leave it out with "+r.excludeLine()+"; or, if they differ, unpack the archive and write out both names in input",
			"is in its archive both as it is and as a compressed or backup copy, so its lines would count twice")
	}
	if _, isUnfinished := cutSuffix(r.member, unfinishedSuffixes); isUnfinished {
		in.isFirstNamed(unfinished)
		in.isFirstNamed(unfinished + path.Ext(r.member))
	} else {
		in.isFirstNamed(finished)
	}
	if !isKnown(finished) || !isKnown(unfinished) {
		return nil
	}
	suffix := path.Ext(r.member)
	for _, known := range unfinishedSuffixes {
		if isKnown(unfinished + known) {
			suffix = known
		}
	}
	return stopFor(r.file.Location, fmt.Sprintf("to leave such members out, add exclude = [%q]; to read them, unpack the archive", "*"+suffix),
		"holds a *%s, which is named as a file that was still being written", suffix)
}

// checkUnpackedArchives refuses an archive that lies beside files that were unpacked from it.
func (w *walker) checkUnpackedArchives(ctx context.Context, inputs []listed) error {
	var archives []storage.Info
	for file := range outsideFiles(inputs) {
		if isArchive(file.Location) {
			archives = append(archives, file)
		}
	}
	if len(archives) == 0 || !w.unpacks {
		return nil
	}
	loose := map[string]storage.Info{}
	for file := range outsideFiles(inputs) {
		if !isArchive(file.Location) && file.Size > 0 {
			loose[file.Location] = file
		}
	}
	for i := 0; i < len(archives) && len(loose) > 0; i++ {
		if twin, found := w.unpackedTwin(ctx, archives[i], loose); found && !w.bothNamed(twin, archives[i]) {
			return w.twinRefusal(twin.Location, archives[i])
		}
	}
	return ctx.Err()
}

// unpackedTwin finds a file that has the path and the first text of one of an archive's first members.
func (w *walker) unpackedTwin(ctx context.Context, archive storage.Info, loose map[string]storage.Info) (twin storage.Info, found bool) {
	const judgedMembers, judgedBytes = 100, 16 << 20
	format := plan.Format{Exclude: w.Exclude}
	r, err := newReader(ctx, format, surveyBytes)
	if err != nil {
		return twin, false
	}
	defer r.memory.Release()
	_ = r.with(archive.File, func() error { // The archive's task reports damage.
		err := r.openStart(ctx, archive.Size, decoded)
		for more := true; more && err == nil; more, err = r.nextText(ctx) {
			twin, found = loose[storage.Join(storage.Parent(archive.Location), r.member)]
			found = found && len(r.window) > 0 && bytes.HasPrefix(bytes.TrimPrefix(ReadPrefix(ctx, twin.File), []byte(utf8Mark)), r.window)
			if found || r.members >= judgedMembers || r.packing != plan.Zip && r.memberSize+r.stored.read > judgedBytes {
				break
			}
		}
		return err
	})
	return twin, found
}
