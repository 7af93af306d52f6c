package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Published is a finished output of Sluice's, as its manifest describes it.
type Published struct {
	Folder string

	store storage.Store
	files map[string]manifestFile
	// written is when the manifest was, which is after every part.
	written time.Time
}

// Open reads the manifest of a folder. It gives nil for a folder that has none of Sluice's, or that
// this user may not look into.
func OpenPublished(ctx context.Context, folder string) (*Published, error) {
	files, err := stores.For(folder)
	if err != nil {
		return nil, err
	}
	return openPublished(ctx, files, folder)
}

func openPublished(ctx context.Context, files storage.Store, folder string) (*Published, error) {
	info, err := files.Stat(ctx, storage.Join(folder, ManifestName))
	if isOutOfSight(err) || err == nil && (!info.Mode.IsRegular() || info.Size == 0) {
		return nil, nil
	}
	var m manifest
	understood := false
	if err == nil {
		understood, err = readJSON(ctx, files, info.File, &m)
	}
	if isOutOfSight(err) {
		return nil, nil
	}
	if !understood || m.Version != manifestVersion || m.Job == "" {
		return nil, err
	}
	p := &Published{Folder: folder, store: files, files: map[string]manifestFile{}, written: lastChange(info)}
	for _, file := range m.Files {
		p.files[file.Name] = file
	}
	return p, nil
}

func isOutOfSight(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// lastChange prefers the inode's time of change, which cp -p, rsync and touch cannot set back.
func lastChange(file storage.Info) time.Time {
	var status unix.Stat_t
	if storage.IsURL(file.Location) || unix.Stat(file.Location, &status) != nil {
		return file.ModTime
	}
	return time.Unix(status.Ctim.Unix())
}

// CommitInProgress reports whether a job has begun to publish into a folder on a flat store, and has not
// finished. The folder then holds some of that job's parts, and maybe some of the last one's.
func CommitInProgress(ctx context.Context, folder string) (bool, error) {
	files, err := stores.For(folder)
	if _, flat := files.(storage.ObjectStore); !flat || storage.Parent(folder) == folder {
		return false, err
	}
	s := &Staging{store: files, target: folder, work: workFolderOf(folder)}
	intents, err := s.listIntents(ctx)
	if isOutOfSight(err) {
		return false, nil
	}
	return len(intents) > 0 && !s.finished(ctx), err
}

// IsPart reports whether a file is named as a part is.
func IsPart(location string) bool { return strings.HasPrefix(path.Base(location), partPrefix) }

// Names yields, in order, the path within the output of each file that the manifest lists.
func (p *Published) Names() iter.Seq[string] { return slices.Values(slices.Sorted(maps.Keys(p.files))) }

// Lists reports whether the manifest accounts for a location.
func (p *Published) Lists(location string) bool {
	_, listed := p.files[p.nameOf(location)]
	return listed || p.nameOf(location) == ManifestName
}

func (p *Published) nameOf(location string) string { return storage.Shorten(p.Folder, location) }

// A Mismatch is a way in which an output differs from its manifest.
type Mismatch struct {
	Folder, Name string
	// Problem reads on from the file's name.
	Problem string
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("%s is not as its job left it: %s %s", m.Folder, m.Name, m.Problem)
}

// Missing is the error for a listed file that is gone.
func (p *Published) Missing(location string) error {
	return &Mismatch{p.Folder, p.nameOf(location), "is missing, though " + ManifestName + " lists it"}
}

// Unlisted is the error for a file that the job did not write.
func (p *Published) Unlisted(location string) error {
	return &Mismatch{p.Folder, p.nameOf(location), "is not listed in " + ManifestName}
}

// A Verifier compares files with their manifests. It checks every size, and the checksum of every
// file that has changed since its manifest was written. Reading all the others would take one machine
// through a whole data set before any task starts, so it reads those only up to spareReadBytes.
type Verifier struct{ spent int64 }

const (
	spareReadBytes = 64 << 20
	// requestBytes is what a request to a distant store counts for, however little it reads.
	requestBytes = 256 << 10
)

// Verify returns a *Mismatch for a listed file that differs. It passes over files that are not listed.
func (v *Verifier) Verify(ctx context.Context, p *Published, files []storage.Info) error {
	var toRead []storage.Info
	for _, file := range files {
		want, listed := p.files[p.nameOf(file.Location)]
		cost := file.Size
		if storage.IsURL(file.Location) {
			cost = max(cost, requestBytes)
		}
		switch {
		case !listed:
		case file.Size != want.Size:
			return &Mismatch{p.Folder, want.Name, fmt.Sprintf("has %d bytes, but %s lists %d", file.Size, ManifestName, want.Size)}
		case file.Size == 0:
		case v.spent+cost <= spareReadBytes:
			v.spent, toRead = v.spent+cost, append(toRead, file)
		case lastChange(file).After(p.written):
			toRead = append(toRead, file)
		}
	}
	return each(ctx, p.Folder, toRead, p.checkContent)
}

func (p *Published) checkContent(ctx context.Context, file storage.Info) error {
	var content tally
	if err := storage.Read(ctx, &content, p.store, file.File); err != nil {
		return err
	}
	if want := p.files[p.nameOf(file.Location)]; content.checksum() != want.Checksum {
		return &Mismatch{p.Folder, want.Name, "was altered: its checksum is not the one in " + ManifestName}
	}
	return nil
}

// checkSkippable refuses to call an output finished that differs from its manifest. Files that a user
// has put beside the parts do not matter, unless a reader of part-* would take them.
func (s *Staging) checkSkippable(ctx context.Context) error {
	p, err := openPublished(ctx, s.store, s.target)
	if p == nil {
		return err
	}
	err = p.verifyWhole(ctx)
	mismatch, ok := errors.AsType[*Mismatch](err)
	if !ok {
		return err
	}
	refused := fault.New(fault.Refused, "output %w", err)
	refused.Next = "make it again with --if-exists replace"
	if _, listed := p.files[mismatch.Name]; !listed {
		refused.Next = "move that file away"
	}
	return refused
}

func (p *Published) verifyWhole(ctx context.Context) error {
	folders := map[string]bool{p.Folder: true}
	for name := range p.files {
		folders[storage.Parent(storage.Join(p.Folder, name))] = true
	}
	var files []storage.Info
	found := map[string]bool{}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		for entry, err := range p.store.List(ctx, folder, nil) {
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case err != nil:
				return err
			case !entry.Mode.IsRegular():
			case IsPart(entry.Location) && !p.Lists(entry.Location):
				return p.Unlisted(entry.Location)
			default:
				files, found[p.nameOf(entry.Location)] = append(files, entry), true
			}
		}
	}
	for name := range p.Names() {
		if !found[name] {
			return p.Missing(storage.Join(p.Folder, name))
		}
	}
	return new(Verifier).Verify(ctx, p, files)
}
