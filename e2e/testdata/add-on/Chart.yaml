apiVersion: v2
name: keda-add-ons-http
description: A stand-in with the KEDA HTTP add-on's object names, selectors and values; it runs e2e/addon.
version: 0.15.0
