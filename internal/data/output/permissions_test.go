package output

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

func TestReplaceKeepsWhoMayUseTheFolder(t *testing.T) {
	const otherID = 4242
	// An ACL as Linux stores it: the owner, the user otherID, the group, the mask and others.
	acl := []byte("\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x05\x00\x92\x10\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x05\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")
	const aclName = "system.posix_acl_access"
	for _, mode := range []fs.FileMode{0o700, 0o750 | fs.ModeSetgid, 0o777 | fs.ModeSticky} {
		out := filepath.Join(t.TempDir(), "out")
		must(t, os.Mkdir(out, 0o777))
		if os.Geteuid() == 0 {
			must(t, os.Chown(out, otherID, otherID))
		}
		must(t, os.Chmod(out, mode))
		hasACL := mode.Perm() == 0o750 && unix.Setxattr(out, aclName, acl, 0) == nil
		var before, staged, after unix.Stat_t
		must(t, unix.Stat(out, &before))

		s, err := begin(t.Context(), plan.Output{Location: out, IfExists: plan.Replace}, "new")
		must(t, err)
		parts, err := stage(t.Context(), s, plan.Sink{}, "x")
		must(t, err)
		must(t, unix.Stat(s.Location(), &staged))
		if extra := staged.Mode &^ before.Mode; extra&0o055 != 0 || staged.Gid != before.Gid {
			t.Errorf("%v: the staging folder has the mode %o and the group %d", mode, staged.Mode, staged.Gid)
		}
		must(t, s.Commit(t.Context(), parts, nil))

		wantResult(t, out, "new", "x")
		must(t, unix.Stat(out, &after))
		if after.Mode != before.Mode || after.Gid != before.Gid || after.Uid != before.Uid {
			t.Errorf("%v: the result has the mode %o and belongs to %d:%d", mode, after.Mode, after.Uid, after.Gid)
		}
		kept := make([]byte, len(acl))
		if _, err := unix.Getxattr(out, aclName, kept); hasACL && (err != nil || !bytes.Equal(kept, acl)) {
			t.Errorf("the ACL became %q, %v", kept, err)
		}
	}
}

func TestReplaceOnANodeKeepsTheMode(t *testing.T) {
	fixture := storagetest.Node(t)
	onDisk := fixture.At("out")[len("node://a"):]
	must(t, os.Mkdir(onDisk, 0o700))
	must(t, run(fixture.Context, fixture.Store, plan.Output{Location: fixture.At("out"), IfExists: plan.Replace}, "new", "x"))
	info, err := os.Stat(onDisk)
	must(t, err)
	if info.Mode().Perm() != 0o700 {
		t.Errorf("the mode became %v", info.Mode())
	}
}

func TestStagedFilesAreNotNamedAsParts(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "out")
	s, err := begin(t.Context(), plan.Output{Location: out}, "new")
	must(t, err)
	parts, err := stage(t.Context(), s, plan.Sink{}, "x", "y")
	must(t, err)
	for name := range contents(t, dir) {
		if IsPart(name) {
			t.Errorf("%s was staged", name)
		}
	}
	// An earlier release staged a part under its own name, and its journal says so.
	earlier := strings.Replace(parts[1].Staged, stagedPrefix, partPrefix, 1)
	must(t, os.Rename(storage.Join(s.Location(), parts[1].Staged), storage.Join(s.Location(), earlier)))
	parts[1].Staged = earlier
	for _, part := range parts {
		if name := PartNameOf(s.Location(), StagedFile(s.Location(), part)); name != part.Name {
			t.Errorf("%s is known as %s", part.Name, name)
		}
	}
	must(t, s.Commit(t.Context(), parts, nil))
	wantResult(t, out, "new", "x", "y")
}
