package main

import (
	"errors"
	"os"
	"slices"

	"rouse.example/rouse/internal/inspect"
	"rouse.example/rouse/internal/manifest"
	"rouse.example/rouse/internal/route"
)

type checkCommand struct {
	Paths      []string `arg:"" optional:"" predictor:"file" help:"More files or folders, as a shell pattern after -f gives."`
	Filename   []string `short:"f" sep:"none" placeholder:"FILE" predictor:"file" help:"A manifest, a folder of them, or - for standard input. May be repeated."`
	Recursive  bool     `short:"R" help:"Read the folders within folders too."`
	Namespace  string   `short:"n" default:"default" help:"The namespace of objects that name none."`
	ShareHosts bool     `env:"ROUSE_SHARE_HOSTS" help:"Judge as an installation that lets namespaces share hosts."`
}

func (c *checkCommand) Validate() error {
	if len(c.Filename)+len(c.Paths) == 0 {
		return errors.New("name the manifests with --filename (-f): a file, a folder, or - for standard input")
	}
	return nil
}

func (c *checkCommand) Run() error {
	files, err := manifest.Files(slices.Concat(c.Filename, c.Paths), c.Recursive)
	if err != nil {
		return err
	}
	set, err := manifest.Read(files, os.Stdin, c.Namespace)
	if err != nil {
		return err
	}
	return inspect.Check(set, route.Options{ShareHosts: c.ShareHosts}, os.Stdout, os.Stderr)
}
