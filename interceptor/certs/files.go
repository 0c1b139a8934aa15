package certs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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
