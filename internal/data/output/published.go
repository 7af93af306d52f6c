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

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// Published is a finished output of Sluice's, as its manifest describes it.
type Published struct {
	// Location is the output. Folder equals it or, for a single-file output, is its parent. Manifest is a name within
	// Folder.
	Location, Folder, Manifest string
	// Job is the ID of the job that wrote it.
	Job string
	Provenance

	store storage.Store
	files map[string]manifestFile
	// written is when the manifest was written, which is after every part.
	written  time.Time
	hasLines bool
}

// Open calls OpenPublished or OpenPublishedFile, whichever suits a job's kind of output.
func Open(ctx context.Context, location string, singleFile bool) (*Published, error) {
	if singleFile {
		return OpenPublishedFile(ctx, location)
	}
	return OpenPublished(ctx, location)
}

// OpenPublished reads a folder's manifest. It returns nil if the folder has no manifest of Sluice's, or if
// this user may not read it.
func OpenPublished(ctx context.Context, folder string) (*Published, error) {
	files, err := stores.For(folder)
	if err != nil {
		return nil, err
	}
	return openPublished(ctx, files, folder)
}

func openPublished(ctx context.Context, files storage.Store, folder string) (*Published, error) {
	m, err := readManifest(ctx, files, folder)
	if isMissingOrForbidden(err) {
		return nil, nil
	}
	if m.Job == "" {
		return nil, err
	}
	return newPublished(files, folder, m), nil
}

func newPublished(files storage.Store, folder string, m manifest) *Published {
	p := &Published{Location: folder, Folder: folder, Manifest: ManifestName, Job: m.Job, Provenance: m.Provenance, store: files, files: map[string]manifestFile{}, written: lastChange(m.file), hasLines: m.Counters[counter.OutputLines] > 0}
	for _, file := range m.Files {
		p.files[file.Name] = file
	}
	return p
}

func isMissingOrForbidden(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// lastChange prefers the inode's ctime, which cp -p, rsync and touch cannot set back.
func lastChange(file storage.Info) time.Time {
	var status unix.Stat_t
	if storage.IsURL(file.Location) || unix.Stat(file.Location, &status) != nil {
		return file.ModTime
	}
	return time.Unix(status.Ctim.Unix())
}

// CommitInProgress reports whether a job has started to publish into a folder on an object store, and has not
// finished. The folder then holds some of that job's parts, and perhaps some of the previous job's.
func CommitInProgress(ctx context.Context, folder string) (bool, error) {
	files, err := stores.For(folder)
	if _, objects := files.(storage.ObjectStore); !objects || storage.Parent(folder) == folder {
		return false, err
	}
	s := &Staging{store: files, target: folder, workFolder: workFolderOf(folder)}
	intents, err := s.listIntents(ctx)
	if isMissingOrForbidden(err) {
		return false, nil
	}
	return len(intents) > 0 && !s.finished(ctx), err
}

// IsPart reports whether a file's name starts with "part-".
func IsPart(location string) bool { return strings.HasPrefix(path.Base(location), partPrefix) }

// Names yields, in order, the path within the output of each file that the manifest lists.
func (p *Published) Names() iter.Seq[string] { return slices.Values(slices.Sorted(maps.Keys(p.files))) }

// IsExtra reports whether a location is a published step's part, or a file that a task wrote to $SLUICE_OUTPUT_DIR.
func (p *Published) IsExtra(location string) bool { return p.files[p.nameOf(location)].Kind != "" }

// Describe returns the kind and size of a file that Names yields.
func (p *Published) Describe(name string) (plan.PartKind, int64) {
	return p.files[name].Kind, p.files[name].Size
}

// Stat returns a file that Names yields, pinned, or a *Mismatch if it differs from the manifest. It compares the checksum
// only while the Verifier's budget lasts, so its cost is bounded.
func (v *Verifier) Stat(ctx context.Context, p *Published, name string) (plan.File, error) {
	location := storage.Join(p.Folder, name)
	info, err := p.store.Stat(ctx, location)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && !info.Mode.IsRegular():
		return plan.File{}, p.Missing(location)
	case err != nil:
		return plan.File{}, err
	case info.Size == p.files[name].Size && v.spent+info.Size > checksumBudget:
		return info.File, nil
	}
	return info.File, v.Verify(ctx, p, []storage.Info{info})
}

// OnlyTaskFile returns the name of a file from $SLUICE_OUTPUT_DIR if the job's result has no lines, and otherwise "".
func (p *Published) OnlyTaskFile() string {
	for name := range p.Names() {
		if !p.hasLines && p.files[name].Kind == plan.TaskFile {
			return name
		}
	}
	return ""
}

// Lists reports whether a location is the manifest or a file listed in it.
func (p *Published) Lists(location string) bool {
	_, listed := p.files[p.nameOf(location)]
	return listed || p.nameOf(location) == p.Manifest
}

func (p *Published) nameOf(location string) string { return storage.Shorten(p.Folder, location) }

// A Mismatch is a difference between an output and its manifest.
type Mismatch struct {
	Folder, Name string
	// Problem completes a sentence that starts with Name, as in "is missing".
	Problem string
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("%s is not as its job left it: %s %s", m.Folder, m.Name, m.Problem)
}

// Missing is the error for a listed file that is gone.
func (p *Published) Missing(location string) error {
	return &Mismatch{p.Folder, p.nameOf(location), "is missing, though " + p.Manifest + " lists it"}
}

// Unlisted is the error for a file that the job did not write.
func (p *Published) Unlisted(location string) error {
	return &Mismatch{p.Folder, p.nameOf(location), "is not listed in " + ManifestName}
}

// A Verifier compares files with their manifests. It checks every size, and the checksum of every file
// modified after its manifest. It checksums unmodified files only up to checksumBudget in total, because
// otherwise one machine would read the whole data set before any task started.
type Verifier struct{ spent int64 }

const (
	checksumBudget = 64 << 20
	// requestBytes is the minimum that a remote file counts against checksumBudget, because each request takes time
	// however small the file is.
	requestBytes = 256 << 10
)

// Verify returns a *Mismatch for a listed file that differs. It ignores files that are not listed.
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
			return &Mismatch{p.Folder, want.Name, fmt.Sprintf("has %d bytes, but %s lists %d", file.Size, p.Manifest, want.Size)}
		case file.Size == 0:
		case v.spent+cost <= checksumBudget:
			v.spent, toRead = v.spent+cost, append(toRead, file)
		case lastChange(file).After(p.written):
			toRead = append(toRead, file)
		}
	}
	return forEach(ctx, p.Folder, toRead, p.checkContent)
}

func (p *Published) checkContent(ctx context.Context, file storage.Info) error {
	var content digest
	if err := storage.Read(ctx, &content, p.store, file.File); err != nil {
		return err
	}
	if want := p.files[p.nameOf(file.Location)]; content.checksum() != want.Checksum {
		return &Mismatch{p.Folder, want.Name, "was altered: its checksum is not the one in " + p.Manifest}
	}
	return nil
}

// checkSkippable refuses to skip an output that differs from its manifest. Files that a user has added do not
// matter, unless they match part-*.
func (s *Staging) checkSkippable(ctx context.Context) error {
	p, err := openPublished(ctx, s.store, s.target)
	if p == nil {
		return err
	}
	err = p.Verify(ctx)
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

// Verify returns a *Mismatch if a listed file is missing or differs, or if the output has an unlisted part.
func (p *Published) Verify(ctx context.Context) error {
	if p.isSingleFile() {
		return p.verifyFile(ctx)
	}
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
