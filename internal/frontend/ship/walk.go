package ship

import (
	"bytes"
	"io"
	"io/fs"
	"os"

	"sluice/internal/bundle"
)

// walk visits every member in its final form: archives unpacked, and scripts and tables normalized.
func (b *Bundle) walk(visit func(bundle.Member) error) error {
	var limit bundle.SizeLimit
	for _, it := range b.items {
		err := it.walk(func(m bundle.Member) error {
			if err := limit.Add(m.Size); err != nil {
				return err
			}
			m, isScript, err := normalizeScript(m, it)
			switch {
			case err != nil:
				return err
			case b.cleanTables && !isScript:
				return b.visitNormalized(m, it, visit)
			default:
				return visit(m)
			}
		})
		if err != nil {
			return cannotShip(it.source, err)
		}
	}
	return nil
}

func (it item) walk(visit func(bundle.Member) error) error {
	if it.kind != fileItem {
		if err := visit(bundle.Member{Name: it.name, Mode: fs.ModeDir | 0o755}); err != nil || it.kind == folderItem {
			return err
		}
	}
	file, err := os.Open(it.source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if it.kind == archiveItem {
		return walkArchive(file, it.size, it.name, visit)
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Fixed modes keep the client's umask out of the hash.
	m := bundle.Member{Name: it.name, Mode: 0o644, Content: io.NewSectionReader(file, 0, it.size), Size: it.size}
	if it.redacted != nil {
		m.Content = bytes.NewReader(*it.redacted)
	}
	if info.Mode()&0o111 != 0 || it.role == programRole {
		m.Mode = 0o755
	}
	return visit(m)
}
