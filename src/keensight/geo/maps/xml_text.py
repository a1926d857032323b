"""Users' text in XML."""

import re
from xml.etree.ElementTree import Element, SubElement

_NOT_IN_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def add_element(parent: Element, tag: str, /, **children: str) -> Element:
    """A new element, with a child for each keyword that holds that text."""
    element = SubElement(parent, tag)
    for name, text in children.items():
        SubElement(element, name).text = _NOT_IN_XML.sub(" ", text)
    return element
