package certs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// filesUnder lists the files below dir. It follows symbolic links, of which a
// Secret volume is made, and skips the volume's own "..data" folders. The
// system's limit on nested links ends a loop.
func filesUnder(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	errs := []error{err}
	var files []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist): // the link of a key that has just left the Secret
		case err != nil:
			errs = append(errs, err)
		case info.IsDir():
			below, err := filesUnder(path)
			files, errs = append(files, below...), append(errs, err)
		case info.Mode().IsRegular():
			files = append(files, path)
		}
	}
	return files, errors.Join(errs...)
}

// filesOrKnown is filesUnder, but takes the known files to be still there if dir cannot be listed in full.
func filesOrKnown[Content any](dir string, known map[string]Content) ([]string, error) {
	files, err := filesUnder(dir)
	if err == nil {
		return files, nil
	}
	for file := range known {
		if relative, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(relative) {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), err
}
