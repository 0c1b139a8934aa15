// Package externalscaler holds the generated stubs of KEDA's external scaler protocol.
package externalscaler

//go:generate ../../../tools/run protoc externalscaler.proto
