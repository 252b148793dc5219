"""Tables, code and pictures as HTML, from plain data. It loads Pygments and Pillow."""
