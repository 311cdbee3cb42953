"""The files of profiles/, read without cudabox."""
import configparser
import re

from .paths import ROOT


def profile(name):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string((ROOT / f"profiles/{name}.ini").read_text())
    return parser


def items(value):
    return [item.strip() for item in re.split(r"[,\n]", value) if item.strip()]
