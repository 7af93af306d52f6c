package web

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"path"
	"slices"
	"strconv"

	"sluice/internal/cluster/blob"
	"sluice/internal/data/firstrows"
	"sluice/internal/data/output"
	"sluice/internal/fault"
	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/internal/storage/node"
	"sluice/internal/storage/stores"
)

const (
	defaultRows, maxResultRows = 100, 1000
	// maxListed limits the sections of an output, and the files of a section, that an answer names.
	maxListed = 100
)

// A result is the start of one section of a job's output.
type result struct {
	*firstrows.Table
	Section string   `json:"section"`
	Files   []string `json:"files"`
	// MoreFiles and MoreSections count those that are not listed.
	MoreFiles    int                 `json:"more_files,omitempty"`
	Sections     []firstrows.Section `json:"sections"`
	MoreSections int                 `json:"more_sections,omitempty"`
	// Binary is set, and there is no Table, if the section is not text.
	Binary bool `json:"binary,omitempty"`
}

func showResult(c *call) (any, error) {
	job, published, err := c.openOutput()
	if err != nil {
		return nil, err
	}
	sections := firstrows.Sections(published)
	name, at := c.request.URL.Query().Get("section"), 0
	if c.request.URL.Query().Has("section") {
		at = slices.IndexFunc(sections, func(s firstrows.Section) bool { return s.Name == name })
	} else {
		at = max(at, slices.IndexFunc(sections, func(s firstrows.Section) bool { return s.Bytes > 0 }))
	}
	if at < 0 {
		return nil, fault.New(fault.Refused, "the output has no step or file %q", name)
	}
	section := sections[at]
	shown := result{
		Section: section.Name, Files: append([]string{}, section.Files[:min(len(section.Files), maxListed)]...), MoreFiles: max(0, len(section.Files)-maxListed),
		Sections: sections[:min(len(sections), maxListed)], MoreSections: max(0, len(sections)-maxListed),
	}
	for _, file := range shown.Files {
		if err := c.confine(storage.Join(published.Folder, file)); err != nil {
			return nil, err
		}
	}
	limit := min(int(c.number("limit", defaultRows)), maxResultRows)
	shown.Table, err = firstrows.OfOutput(c.ctx, published, section, c.suffixOfSingleFile(job, published), limit)
	// Another run may have replaced the output while it was being read.
	if _, _, replaced := c.openOutput(); replaced != nil {
		return nil, replaced
	}
	if errors.Is(err, firstrows.ErrBinary) {
		shown.Binary, err = true, nil
	}
	return shown, asConflict(err)
}

// suffixOfSingleFile tells the format of an output whose name the user chose, as long as the history has the job's plan.
func (c *call) suffixOfSingleFile(job protocol.Job, published *output.Published) string {
	if published.Location == published.Folder || job.Plan == "" {
		return ""
	}
	planned, err := blob.LoadPlan(c.ctx, c.History.Blobs, job.Plan)
	if err != nil {
		return ""
	}
	return "part" + planned.Stages[len(planned.Stages)-1].Sink.Suffix()
}

func downloadResult(c *call) (any, error) {
	_, published, err := c.openOutput()
	if err != nil {
		return nil, err
	}
	name := c.request.URL.Query().Get("name")
	if !slices.Contains(slices.Collect(published.Names()), name) {
		return nil, fault.New(fault.Refused, "the output has no file %q", name)
	}
	if err := c.confine(storage.Join(published.Folder, name)); err != nil {
		return nil, err
	}
	file, err := new(output.Verifier).Stat(c.ctx, published, name)
	if _, _, replaced := c.openOutput(); replaced != nil || err != nil {
		return nil, cmp.Or(replaced, asConflict(err))
	}
	store, err := stores.For(file.Location)
	if err != nil {
		return nil, err
	}
	c.header.Set("Content-Type", "application/octet-stream")
	c.header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	c.header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
	return rawBody(func(w io.Writer) error { return storage.Read(c.ctx, w, store, file) }), nil
}

// openOutput reads the manifest of a job's output, and fails unless that very job wrote it.
func (c *call) openOutput() (protocol.Job, *output.Published, error) {
	job, err := c.job(c.ctx, c.request.PathValue("id"))
	if err != nil {
		return job, nil, err
	}
	c.request.SetPathValue("id", job.Status.ID) // "last" may be another job by the next call.
	location := job.Status.Output
	if job.Status.State != protocol.Succeeded {
		return job, nil, conflictf("the job has published nothing: its state is %s", protocol.Status(job.Status).Condition())
	}
	if err := c.confine(location); err != nil {
		return job, nil, err
	}
	if c.directory != nil {
		c.ctx = node.WithDirectory(c.ctx, c.directory)
	}
	published, err := output.OpenPublishedFile(c.ctx, location)
	if published == nil && err == nil {
		published, err = output.OpenPublished(c.ctx, location)
	}
	switch {
	case err != nil:
		return job, nil, conflictf("%s cannot be read from here: %w", location, err)
	case published == nil:
		return job, nil, conflictf("the job's output is not at %s any more, or cannot be read from here", location)
	case published.Job != job.Status.ID:
		return job, nil, conflictf("job %s has since replaced the output at %s", published.Job, location)
	}
	return job, published, nil
}

// confine keeps a site that has a workspace from reading anything outside it.
func (c *call) confine(location string) error {
	if c.site.workspace == nil {
		return nil
	}
	if err := c.site.workspace.Confine(location); err != nil {
		return conflict{err}
	}
	return nil
}

func asConflict(err error) error {
	if _, differs := errors.AsType[*output.Mismatch](err); differs {
		return conflict{err}
	}
	return err
}
