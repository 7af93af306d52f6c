package output

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"strings"
	"unicode/utf8"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// With SingleFile, the output NAME is one file and its manifest is .NAME.sluice.json beside it. No store can
// change two names at once, so a commit takes three steps:
//
//	1. Write the new manifest into the work folder, as pending-*.
//	2. Put the file in place, atomically. This is the commit point.
//	3. Move the pending manifest into place.
//
// Whoever finds a pending manifest compares it with the file. If they match, step 2 happened, and it is the
// file's manifest; otherwise it is dropped. So after a crash at any point the file is either the old one or the
// new one, and is still known to be Sluice's. Fencing is the same as for a folder.

const pendingPrefix = "pending-"

// FileManifestOf returns the location of a single-file output's manifest.
func FileManifestOf(location string) string { return workFolderOf(location) + ".json" }

// FileOfManifest returns the name of the file that a manifest with this name describes, if it is one.
func FileOfManifest(name string) (string, bool) {
	file, ok := strings.CutSuffix(name, ".sluice.json")
	return strings.TrimPrefix(file, "."), ok && strings.HasPrefix(name, ".")
}

// OpenPublishedFile is OpenPublished for a single-file output. The result's Folder is the file's parent.
func OpenPublishedFile(ctx context.Context, location string) (*Published, error) {
	files, err := stores.For(location)
	if err != nil {
		return nil, err
	}
	resolved, err := files.Resolve(ctx, location) // The manifest is beside the file that a link leads to.
	if err == nil {                               // Most files have no manifest, and this finds that out with one request.
		_, err = files.Stat(ctx, FileManifestOf(resolved))
	}
	var m manifest
	if err == nil {
		m, _, err = readFileManifest(ctx, files, resolved)
	}
	if isMissingOrForbidden(err) {
		return nil, nil
	}
	return publishedFile(files, location, m), err
}

func publishedFile(files storage.Store, location string, m manifest) *Published {
	if m.Job == "" || len(m.Files) != 1 {
		return nil
	}
	m.Files = []manifestFile{{Name: storage.Name(location), Size: m.Files[0].Size, Checksum: m.Files[0].Checksum}} // The file and its manifest may have been renamed together.
	p := newPublished(files, storage.Parent(location), m)
	p.Location, p.Manifest = location, storage.Name(FileManifestOf(location))
	return p
}

func (p *Published) isSingleFile() bool { return p.Location != p.Folder }

func (p *Published) verifyFile(ctx context.Context) error {
	info, err := p.store.Stat(ctx, p.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return p.Missing(p.Location)
	}
	if err != nil {
		return err
	}
	return new(Verifier).Verify(ctx, p, []storage.Info{info})
}

// removeFile deletes the output, and then its manifest.
func (s *Staging) removeFile(ctx context.Context) error {
	if _, err := s.settleFile(ctx); err != nil {
		return err
	}
	for i, location := range []string{s.target, FileManifestOf(s.target)} {
		info, err := s.store.Stat(ctx, location)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
		case s.objects == nil:
			err = s.store.Rename(ctx, location, storage.Join(s.holderFolder, fmt.Sprint("expired-", i)))
		default:
			err = s.checkHeld(ctx)
			if err == nil {
				err = s.objects.RemoveVersion(ctx, info.File)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readFileManifest returns the manifest that is in force for a file, and all the pending ones.
func readFileManifest(ctx context.Context, files storage.Store, location string) (m manifest, pending []storage.Info, err error) {
	isPending := func(name string, _ bool) bool { return strings.HasPrefix(name, pendingPrefix) }
	for entry, err := range files.List(ctx, workFolderOf(location), isPending) {
		if isMissingOrForbidden(err) {
			break
		}
		if err != nil {
			return m, nil, err
		}
		pending = append(pending, entry)
	}
	for _, entry := range pending {
		m, err := readManifestFile(ctx, files, entry.Location)
		if errors.Is(err, storage.ErrChanged) { // The commit that wrote this pending manifest has just finished, and moved it.
			continue
		}
		matches := false
		if err == nil && len(m.Files) == 1 {
			matches, err = hasContent(ctx, files, location, m.Files[0])
		}
		if matches || err != nil {
			return m, pending, err
		}
	}
	m, err = readManifestFile(ctx, files, FileManifestOf(location))
	return m, pending, err
}

// hasContent reports whether a file exists, with the wanted size and checksum.
func hasContent(ctx context.Context, files storage.Store, location string, want manifestFile) (bool, error) {
	info, err := files.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil || !info.Mode.IsRegular() || info.Size != want.Size {
		return false, err
	}
	var content digest
	err = storage.Read(ctx, &content, files, info.File)
	return err == nil && content.checksum() == want.Checksum, err
}

// settleFile returns the single file's manifest. If this process holds the lock, it first deals with the pending
// manifests of interrupted commits: it publishes one that matches the file, and deletes the others.
func (s *Staging) settleFile(ctx context.Context) (manifest, error) {
	m, pending, err := readFileManifest(ctx, s.store, s.target)
	if err != nil || len(pending) == 0 || s.lock == nil {
		return m, err
	}
	// Without this check, a process that was paused could drop the pending manifest of its successor.
	if err := s.checkHeld(ctx); err != nil {
		return m, err
	}
	for _, entry := range pending {
		if entry.Location == m.file.Location {
			err = s.publishManifest(ctx, entry.File)
		} else {
			err = s.store.Remove(ctx, entry.Location)
		}
		if err != nil {
			return m, err
		}
	}
	return readManifestFile(ctx, s.store, FileManifestOf(s.target))
}

// inspectFile is inspect for a single file.
func (s *Staging) inspectFile(ctx context.Context) (old existing, err error) {
	m, err := s.settleFile(ctx)
	if err != nil {
		return old, err
	}
	info, err := s.store.Stat(ctx, s.target)
	if errors.Is(err, fs.ErrNotExist) {
		return old, nil
	}
	const moveAway = "move it away, or choose another output"
	p := publishedFile(s.store, s.target, m)
	switch {
	case err != nil:
		return old, err
	case info.Mode.IsDir():
		return old, refusal(moveAway, "output %s is a folder; with single_file, a job writes a file", s.target)
	case m.Job == s.claim.Job:
		return existing{kind: ownResult}, nil
	case m.Version > manifestVersion:
		return old, fault.OtherVersion(fault.Refused, FileManifestOf(s.target), m.Version, manifestVersion)
	case p == nil || !info.Mode.IsRegular():
		return old, refusal(moveAway, "output %s already exists, and no job's manifest lists it, so it is not replaced", s.target)
	}
	// A single file, unlike a part in a folder, is often edited or overwritten by hand.
	err = new(Verifier).Verify(ctx, p, []storage.Info{info})
	if mismatch, differs := errors.AsType[*Mismatch](err); differs {
		return old, withMismatch{refusal(moveAway, "output %s has changed since a job wrote it, so it is neither replaced nor skipped", s.target), mismatch}
	}
	if err == nil && s.claim.Output.IfExists == plan.Fail {
		return old, refusal(`remove it, or set if_exists to "replace", "skip" or "update"`, "output %s already exists", s.target)
	}
	if err == nil && s.claim.Output.IfExists == plan.Skip {
		err = ErrSkipped
	}
	return existing{kind: replaceable, files: []plan.File{info.File}}, err
}

// commitFile publishes the only part as the output. The lists of skipped lines go into the manifest.
func (s *Staging) commitFile(ctx context.Context, parts []plan.Part, m manifest, old existing) error {
	var results []plan.Part
	for _, part := range parts {
		switch {
		case strings.HasPrefix(part.Name, plan.SkippedFolder):
			if err := s.addSkippedLines(ctx, &m, part); err != nil {
				return err
			}
		case strings.HasPrefix(part.Name, partPrefix) && len(results) == 0:
			results = append(results, part)
		default:
			failure := fault.New(fault.Final, "a task wrote the file %s, but with single_file there is no folder to put it in", part.Name)
			return failure.WithNext("remove single_file, or print all of the result")
		}
	}
	if len(results) == 0 {
		return errors.New("the last step wrote no part")
	}
	part := results[0]
	m.Files = []manifestFile{{Name: storage.Name(s.target), Size: part.Size, Checksum: part.Checksum}}
	publish, err := s.prepareFile(ctx, part, old)
	if err != nil {
		return err
	}
	pending, err := s.writePending(ctx, m, old)
	if err == nil {
		err = cmp.Or(ctx.Err(), s.checkHeld(ctx))
	}
	if err != nil {
		_ = s.store.Remove(s.detached, pending.Location) // If this fails, the next run deletes the pending manifest.
		return err
	}
	if err := publish(s.detached); err != nil {
		_, _ = s.settleFile(s.detached) // If this fails too, the next run cleans up.
		return err
	}
	_ = s.publishManifest(s.detached, pending) // Readers accept a pending manifest too, so if this fails, the next run can move it into place.
	return nil
}

func (s *Staging) addSkippedLines(ctx context.Context, m *manifest, list plan.Part) error {
	var text bytes.Buffer
	err := storage.Read(ctx, &text, s.store, StagedFile(s.Location(), list))
	m.SkippedLines = append(m.SkippedLines, skippedRecords(text.Bytes())...)
	return err
}

// skippedRecords cuts a list of skipped lines into its entries. Each starts with a file and a line number, between tabs,
// and goes on for several lines if its record does.
func skippedRecords(list []byte) (entries []string) {
	const longestEntry = 4 << 10 // Longer entries are truncated; the file and line number locate the whole record.
	starts := regexp.MustCompile(`\A|\n[^\t\n]+\t\d+\t`).FindAllIndex(list, -1)
	for i, start := range starts {
		entry := list[start[0]:]
		if i+1 < len(starts) {
			entry = list[start[0]:starts[i+1][0]]
		}
		entry = bytes.TrimSuffix(bytes.TrimPrefix(entry, []byte("\n")), []byte("\n"))
		entries = append(entries, escapeInvalid(entry[:min(len(entry), longestEntry)]))
	}
	return entries
}

// escapeInvalid writes each byte that is not UTF-8 as \xNN. JSON would lose it, and it may be why a line was skipped.
func escapeInvalid(line []byte) string {
	var escaped []byte
	for len(line) > 0 {
		r, size := utf8.DecodeRune(line)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, `\x%02x`, line[0])
		} else {
			escaped = append(escaped, line[:size]...)
		}
		line = line[size:]
	}
	return string(escaped)
}

// prepareFile checks the staged part, and returns the step that puts it in place.
func (s *Staging) prepareFile(ctx context.Context, part plan.Part, old existing) (publish func(context.Context) error, err error) {
	staged := storage.Join(s.Location(), part.Staged)
	if s.objects != nil {
		return s.objects.Prepare(ctx, staged, s.target, part.Size)
	}
	err = s.store.Rename(ctx, staged, s.result())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		// An earlier try at this commit has already moved the part. If that try also swapped it with the output, the
		// file here is now the old output, so check its content.
		isIntact, err := hasContent(ctx, s.store, s.result(), manifestFile{Size: part.Size, Checksum: part.Checksum})
		if err != nil || !isIntact {
			return nil, cmp.Or(err, fmt.Errorf("the staged %s is gone", part.Name))
		}
	} else if err != nil {
		return nil, err
	}
	info, err := s.store.Stat(ctx, s.result())
	if err == nil {
		err = storage.CheckSize(info.Size, part.Size)
	}
	if err != nil {
		return nil, fmt.Errorf("the staged %s: %w", part.Name, err)
	}
	publish = func(context.Context) error { return s.moveInDurably(old) }
	return publish, s.keepPermissions(ctx, old, s.result(), storage.ForResult)
}

// writePending makes a pending manifest appear complete and durable.
func (s *Staging) writePending(ctx context.Context, m manifest, old existing) (plan.File, error) {
	name := fmt.Sprintf("%s%016x", pendingPrefix, rand.Uint64())
	pending := storage.Join(s.workFolder, name)
	steps := []func() error{func() error { return writeJSON(ctx, s.store, pending, m) }}
	if s.objects == nil {
		private := storage.Join(s.holderFolder, name)
		steps = []func() error{
			func() error { return writeJSON(ctx, s.store, private, m) },
			func() error { return s.keepPermissions(ctx, old, private, storage.ForResult) },
			func() error { return s.store.Rename(ctx, private, pending) },
			func() error { return s.store.Sync(ctx, s.workFolder) },
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return plan.File{Location: pending}, err
		}
	}
	info, err := s.store.Stat(ctx, pending)
	return plan.File{Location: pending, Size: info.Size}, err
}

// publishManifest replaces the file's manifest with a pending one.
func (s *Staging) publishManifest(ctx context.Context, pending plan.File) error {
	final := FileManifestOf(s.target)
	if s.objects != nil {
		publish, err := s.objects.Prepare(ctx, pending.Location, final, pending.Size)
		if err == nil {
			err = publish(ctx)
		}
		if err != nil {
			return err
		}
		return s.store.Remove(ctx, pending.Location)
	}
	// Remove the old manifest by a rename into the lock holder's folder, which fails if this process was fenced out.
	err := s.store.Rename(ctx, final, storage.Join(s.holderFolder, "before-"+storage.Name(pending.Location)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.store.Rename(ctx, pending.Location, final)
}
