package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds one file, in bytes.
const MaxFileSize = 256 << 20

const stdinPath = "-"

var extensions = []string{".yaml", ".yml", ".json"}

// Files replaces each folder among the paths with the manifests in it. It skips
// hidden files and folders, which is where editors and Git keep theirs.
func Files(paths []string, recursive bool) ([]string, error) {
	var files []string
	for _, path := range paths {
		if strings.Contains(path, "://") {
			return nil, fmt.Errorf("%s is a URL: download it, or pipe it into -f -", path)
		}
		if info, err := os.Stat(path); path == stdinPath || err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".")
			if entry.IsDir() && (hidden || !recursive) {
				return fs.SkipDir
			}
			if !entry.IsDir() && !hidden && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) {
				files = append(files, filepath.Join(path, name))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("read folder %s: %w", path, err)
		}
		if len(files) == before {
			return nil, fmt.Errorf("folder %s has no .yaml, .yml or .json file", path)
		}
	}
	return files, nil
}

// readText returns a file's name for messages, and its content as UTF-8. Like kubectl, it honours a byte order mark.
func readText(path string, stdin io.Reader) (name string, text []byte, err error) {
	name, source := "<stdin>", stdin
	if path != stdinPath {
		file, err := os.Open(path) //nolint:gosec // The user names the file.
		if err != nil {
			return "", nil, err
		}
		defer file.Close()
		name, source = path, file
	}
	text, err = io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), MaxFileSize+1))
	if err != nil {
		return "", nil, fmt.Errorf("read %s: %w", name, err)
	}
	if len(text) > MaxFileSize {
		return "", nil, fmt.Errorf("%s is larger than the limit of %d MiB: split it", name, MaxFileSize>>20)
	}
	return name, text, nil
}
