package supervisor

import (
	"errors"
	"strconv"
	"syscall"
)

// An overlay is made of bind mounts, because overlayfs would hide the mounts below a folder, and keep the command's
// writes from reaching the host's files. Where the host lacks a name to mount on, that name's folder is rebuilt: a tmpfs
// covers it, and its entries are bound back.
//
// In this file the root folder's path is "".

// enterOverlay moves the thread into a new mount namespace, in which each file below tree is also at its path below the
// root.
func enterOverlay(tree string) error {
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		return err
	}
	// Every later bind mount from the tree inherits this one's flags.
	if err := syscall.Mount(tree, tree, "", syscall.MS_BIND, ""); err != nil {
		return err
	}
	if err := makeReadOnly(tree); err != nil {
		return err
	}
	if err := overlayFolder(tree, ""); err != nil {
		return err
	}
	return checkOverlay(tree, "")
}

// overlayFolder adds the entries of tree+folder to a folder that the host has.
func overlayFolder(tree, folder string) error {
	names, err := readFolder(tree + folder)
	if err != nil {
		return err
	}
	var subfolders, files []string
	missing := map[string]bool{}
	for _, name := range names {
		path := folder + "/" + name
		switch isFolder := fileType(tree+path) == syscall.S_IFDIR; {
		case isFolder && fileType(path+"/") == syscall.S_IFDIR: // The slash follows a link.
			subfolders = append(subfolders, path)
		case !isFolder && fileType(path) == syscall.S_IFREG:
			files = append(files, path)
		default:
			missing[name] = true
		}
	}
	if len(missing) > 0 {
		if err := rebuildFolder(tree, folder, missing); err != nil {
			return err
		}
	}
	for _, path := range files {
		if err := syscall.Mount(tree+path, path, "", syscall.MS_BIND, ""); err != nil {
			return err
		}
	}
	for _, path := range subfolders {
		if err := overlayFolder(tree, path); err != nil {
			return err
		}
	}
	return nil
}

// rebuildFolder covers a folder with one that has the same entries, and the added ones from tree+folder. An entry made
// there later would vanish with the command, so only a folder for temporary files, which is sticky, allows that.
func rebuildFolder(tree, folder string, added map[string]bool) error {
	names, err := entriesToKeep(folder + "/")
	if err != nil {
		return err
	}
	covered, err := syscall.Open(folder+"/", openPath|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(covered) }()
	var stat syscall.Stat_t
	if err := syscall.Fstat(covered, &stat); err != nil {
		return err
	}
	mode := "mode=" + strconv.FormatUint(uint64(stat.Mode&0o1777|0o700), 8)
	if err := syscall.Mount("tmpfs", folder+"/", "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, mode); err != nil {
		return err
	}
	cover := folder
	if folder == "" {
		cover = "/.." // A path starts below any mount on the root, and ".." steps onto it.
	}
	if id, err := identify(cover); err != nil || id.device == stat.Dev {
		return syscall.ELOOP // The folder is a link to the root, so the entries would be made on the host's disk.
	}
	for _, name := range names {
		if added[name] {
			continue
		}
		if err := bindEntry("/proc/self/fd/"+strconv.Itoa(covered)+"/"+name, cover+"/"+name); err != nil {
			return err
		}
	}
	for name := range added {
		if err := bindEntry(tree+folder+"/"+name, cover+"/"+name); err != nil {
			return err
		}
	}
	if stat.Mode&syscall.S_ISVTX == 0 {
		if err := makeReadOnly(cover); err != nil {
			return err
		}
	}
	if folder == "" {
		return changeRoot(cover)
	}
	return nil
}

// entriesToKeep lists a folder. It fails if the command could reach an entry that a listing does not show.
func entriesToKeep(folder string) ([]string, error) {
	const search, automounter = 1, 0x187
	if errors.Is(syscall.Access(folder, search), syscall.EACCES) {
		return nil, nil
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(folder, &disk) == nil && disk.Type == automounter {
		return nil, syscall.EREMOTE
	}
	return readFolder(folder)
}

// bindEntry creates target as a view of source. It does nothing if source is out of reach, or has just been removed.
func bindEntry(source, target string) (err error) {
	remove := syscall.Unlink
	switch fileType(source) {
	case 0:
		return nil
	case syscall.S_IFLNK:
		if destination := readLink(source); destination != "" {
			return syscall.Symlink(destination, target)
		}
		return nil
	case syscall.S_IFDIR:
		remove, err = syscall.Rmdir, syscall.Mkdir(target, 0o700)
	default:
		err = syscall.Mknod(target, syscall.S_IFREG, 0)
	}
	if err != nil {
		return err
	}
	if err = syscall.Mount(source, target, "", syscall.MS_BIND|syscall.MS_REC, ""); errors.Is(err, syscall.ENOENT) {
		return remove(target)
	}
	return err
}

// changeRoot does not use chroot, which needs another capability and keeps the command from making user namespaces.
func changeRoot(root string) error {
	if err := syscall.Chdir(root); err != nil {
		return err
	}
	if err := syscall.PivotRoot(".", "."); err != nil {
		return err
	}
	return syscall.Unmount(".", syscall.MNT_DETACH) // The old root is now on top of the new.
}

// makeReadOnly repeats the mount's other restrictions, because a user namespace may not lift them.
func makeReadOnly(mount string) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(mount, &disk); err != nil {
		return err
	}
	kept := uintptr(disk.Flags) & (syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC)
	return syscall.Mount("", mount, "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_RDONLY|kept, "")
}

// checkOverlay fails unless each file at or below tree+path is at its place. One may have covered another, if the host's
// links lead two folders to the same one.
func checkOverlay(tree, path string) error {
	if fileType(tree+path) != syscall.S_IFDIR {
		want, wantErr := identify(tree + path)
		got, err := identify(path)
		if err == nil && got != want {
			err = syscall.EEXIST
		}
		return errors.Join(wantErr, err)
	}
	names, err := readFolder(tree + path)
	for i := 0; i < len(names) && err == nil; i++ {
		err = checkOverlay(tree, path+"/"+names[i])
	}
	return err
}

// fileType does not follow a link. It returns 0 if there is no file within reach.
func fileType(path string) uint32 {
	var stat syscall.Stat_t
	if syscall.Lstat(path, &stat) != nil {
		return 0
	}
	return stat.Mode & syscall.S_IFMT
}
