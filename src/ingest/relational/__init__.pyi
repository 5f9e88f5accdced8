from .domains import Domains as Domains
