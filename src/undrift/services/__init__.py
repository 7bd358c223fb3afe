"""Services reached over HTTP."""
